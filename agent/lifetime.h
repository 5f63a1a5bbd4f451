/* The functions of prof.h with which a program starts, stops and pauses its own recording. */
#pragma once

int lifetime_start(void);
void lifetime_stop(void);
void lifetime_pause(void);
void lifetime_resume(void);
