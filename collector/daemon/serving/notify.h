/* Tells systemd how a service stands, if that has started this process. */
#pragma once

/* For "READY=1". */
void notify_service_manager(const char *state);
