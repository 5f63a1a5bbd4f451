/* The commands of `prof`. Each takes its own arguments, and prints no error itself. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* What `prof` exits with after a command that has done its work. */
extern int command_exit_status;

bool command_report(char **arguments, GError **error);
bool command_annotate(char **arguments, GError **error);
bool command_view(char **arguments, GError **error);
bool command_export(char **arguments, GError **error);
bool command_diff(char **arguments, GError **error);
bool command_merge(char **arguments, GError **error);
bool command_symbolize(char **arguments, GError **error);
bool command_top(char **arguments, GError **error);
bool command_snapshot(char **arguments, GError **error);
bool command_status(char **arguments, GError **error);
bool command_baseline(char **arguments, GError **error);
/* Sets `command_exit_status` for a regression. */
bool command_check(char **arguments, GError **error);
bool command_pause(char **arguments, GError **error);
bool command_resume(char **arguments, GError **error);
bool command_mark(char **arguments, GError **error);
bool command_doctor(char **arguments, GError **error);
