/* The calls by which a host forbids itself things that the agent does. These come before them. */
#pragma once

void confinement_before_prctl(int option, const unsigned long arguments[static 3]);
void confinement_before_seccomp(unsigned operation, unsigned flags, unsigned long program);
