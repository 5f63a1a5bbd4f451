/* Names of code and of processes, shortened so that the most telling part fits. */
#pragma once

#include "collector/analysis/sites.h"
#include "collector/report/page.h"

/* The function's name, or `[unknown]` for that of an empty stack. */
const char *label_function(const struct capture *capture, uint32_t function);

/* `kv_get kv.c:25 via xdup` or `libfoo.so+0x1234 < load`, in at most `width` columns. */
void label_put_site(struct page *page, const struct capture *capture, struct site site,
		    unsigned width);

/* A function's short name alone, after `[kernel] <` if the cost lies in the kernel below it. */
void label_put_callee(struct page *page, const struct capture *capture, uint32_t function,
		      bool in_kernel, unsigned width);

/* The program's name without its folder. Free with g_free(). */
char *label_program(struct capture_command command);

/* A command line, escaped. To fit, it loses folders first, then options. Free with g_free(). */
char *label_command(struct capture_command command, unsigned width, bool utf8);

/* The command and its pid, in at most `width` columns. */
void label_put_process(struct page *page, struct capture_command command, uint32_t pid,
		       unsigned width);

/* `exit 0`, `killed by SIGSEGV`, or empty if that is unknown. */
struct figure label_ending(uint32_t ending, uint32_t code);
