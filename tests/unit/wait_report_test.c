/* Which waits the summary puts first, and which it calls idle. */
#include "tests/unit/staged_run.h"
#include "tests/unit/summarized.h"
#include "tests/unit/unit.h"

/* Main joins while three workers wait for work, and a fourth thread for an answer. */
static struct capture *pool_and_request(bool main_computes)
{
	struct stage *stage = stage_new();
	uint32_t first = stage_start(stage, 10, "app");
	uint32_t cpu = stage_cpu(stage, CAPTURE_SAMPLER_PERF, true, "");
	uint32_t futex = stage_cause(stage, CAPTURE_CAUSE_FUTEX, "futex", "");

	stage_samples(stage, cpu, first, "main#1", 0, main_computes ? 900 : 1, MS);
	if (!main_computes)
		stage_wait(stage, "wait", first, "main#2",
			   stage_cause(stage, CAPTURE_CAUSE_JOIN, "futex", ""), 1, 900);
	for (uint32_t tid = 11; tid <= 14; tid++) {
		uint32_t thread =
			stage_thread(stage, (struct capture_thread){ 1, tid, .creator = first });

		if (tid < 14)
			stage_wait(stage, "wait", thread,
				   "work#5|pthread_cond_wait@libc.so.6|?1f@libc.so.6", futex, 0,
				   900);
		else
			stage_wait(stage, "wait", thread, "ask#9|poll@libc.so.6",
				   stage_cause(stage, CAPTURE_CAUSE_POLL, "poll", ""), 0, 800);
	}
	return stage_finish(stage);
}

static void test_a_thread_that_main_waits_for_is_not_idle(G_GNUC_UNUSED void **state)
{
	g_autoptr(capture) joining = pool_and_request(false), computing = pool_and_request(true);
	g_autofree char *waiting = summary(joining), *busy = summary(computing);

	assert_contains(waiting, "\nMostly waiting: for input (poll) in ask.\n");
	assert_contains(waiting, "3 idle threads hidden (2.70 s");
	assert_contains(busy, "\nMostly on a CPU: main takes 100% of the CPU time.\n");
	assert_null(strstr(busy, "WAITING"));
}

static void test_a_moment_in_a_bare_futex_makes_no_idle_thread(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();
	uint32_t first = stage_start(stage, 10, "app");
	uint32_t futex = stage_cause(stage, CAPTURE_CAUSE_FUTEX, "futex", "");
	uint32_t idler = stage_thread(stage, (struct capture_thread){ 1, 11, .creator = first });
	uint32_t worker = stage_thread(stage, (struct capture_thread){ 1, 12, .creator = first });

	stage_wait(stage, "wait", idler, "rest#5|pthread_cond_wait@libc.so.6", futex, 0, 900);
	stage_wait(stage, "wait", worker, "work#7|pthread_mutex_lock@libc.so.6", futex, 0, 800);
	stage_wait(stage, "wait", worker, "[unknown]", futex, 800, 802);

	g_autoptr(capture) capture = stage_finish(stage);
	g_autofree char *text = summary(capture);

	assert_contains(text, "1 idle thread hidden (902 ms");
}

static void test_the_stack_tells_what_a_futex_is_for(G_GNUC_UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "main|pthread_cond_wait@libc.so.6|?1f@libc.so.6", "on a condition variable" },
		{ "main|fprintf@libc.so.6|__lll_lock_wait_private@libc.so.6",
		  "on the lock of a stdio" },
		{ "main|fputs@libc.so.6|malloc@libc.so.6|?2f@libc.so.6",
		  "on the allocator's lock" },
		{ "main|std::sync::barrier::Barrier::wait|std::sync::Condvar::wait",
		  "at a barrier" },
		{ "main|std::__atomic_semaphore::_M_acquire()|syscall", "on a semaphore" },
		{ "barrier_test|syscall@libc.so.6", "on a futex in barrier_test" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct stage *stage = stage_new();

		stage_wait(stage, "wait", stage_start(stage, 10, "app"), cases[i][0],
			   stage_cause(stage, CAPTURE_CAUSE_FUTEX, "futex", ""), 0, 500);

		g_autoptr(capture) capture = stage_finish(stage);
		g_autofree char *text = summary(capture);

		assert_contains(text, cases[i][1]);
	}
}

static void test_a_release_by_a_tail_call_still_leads_to_the_sleep(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();
	uint32_t first = stage_start(stage, 10, "app"), lock = stage_lock(stage, "mu");
	uint32_t second = stage_thread(stage, (struct capture_thread){ 1, 11, .creator = first });
	uint32_t sleep = stage_cause(stage, CAPTURE_CAUSE_SLEEP, "nanosleep", "");

	stage_wait(stage, "wait", first, "work#11|refresh#7|usleep@libc.so.6", sleep, 0, 500);
	stage_wait(stage, "wait", second, "work#11|refresh#6|?1f@libc.so.6", lock, 0, 500);
	stage_wait(stage, "lock-wait", second, "work#11|refresh#6", lock, 0, 500);
	stage_wait(stage, "lock-hold", first, "work#11", lock, 0, 500);

	g_autoptr(capture) capture = stage_finish(stage);
	g_autofree char *text = summary(capture);

	assert_contains(text, "held by work app.c:11, across 500 ms of sleep in refresh app.c:7");
}

/* A process that exits by itself. Returns its main thread. */
static uint32_t start_until(struct stage *stage, uint32_t pid, uint64_t end_ms)
{
	uint32_t first = stage_start(stage, pid, "app");
	uint32_t process = stage->images[stage->thread_images[first]].process;

	capture_update_process(stage->writer, process,
			       &(struct capture_process){ .pid = pid,
							  .parent = process > 1,
							  .end_ns = end_ms * MS,
							  .ended = true,
							  .ending = CAPTURE_ENDING_EXIT });
	return first;
}

static uint32_t new_thread(struct stage *stage, uint32_t tid)
{
	return stage_thread(stage, (struct capture_thread){ 1, tid, .creator = 1 });
}

static uint32_t sleeping(struct stage *stage)
{
	return stage_cause(stage, CAPTURE_CAUSE_SLEEP, "nanosleep", "");
}

static void sleep_to_the_end(struct stage *stage, uint32_t thread, const char *stack, uint64_t ms)
{
	stage_wait(stage, "wait", thread, stack, sleeping(stage), 0, ms);
	capture_add_stall(stage->writer,
			  &(struct capture_stall){ thread, stage_stack(stage, stack),
						   sleeping(stage), .until_ns = ms * MS });
}

static void join_until(struct stage *stage, uint32_t thread, uint64_t ms)
{
	stage_wait(stage, "wait", thread, "main#2",
		   stage_cause(stage, CAPTURE_CAUSE_JOIN, "futex", ""), 0, ms);
}

/* Main joins for 500 ms. One thread sleeps as long, and another for `other_ms`. */
static char *join_beside(const char *other_stack, uint64_t other_ms)
{
	struct stage *stage = stage_new();

	join_until(stage, start_until(stage, 10, 500), 500);
	sleep_to_the_end(stage, new_thread(stage, 11), "slow#6", 500);
	stage_wait(stage, "wait", new_thread(stage, 12), other_stack, sleeping(stage), 0, other_ms);
	return final_summary(stage);
}

static void test_a_joined_sleeper_is_not_left_behind(G_GNUC_UNUSED void **state)
{
	g_autofree char *joined = join_beside("quick#7", 300), *left = join_beside("quick#7", 500);
	g_autofree char *alike = join_beside("slow#6", 500);

	assert_contains(joined, "500 ms  sleep");
	assert_null(strstr(joined, "idle"));
	assert_contains(left, "1 idle thread hidden");
	assert_contains(alike, "1.00 s  sleep");
	assert_null(strstr(alike, "idle"));
}

static void test_a_folded_entry_gives_the_least_number_of_threads(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();
	uint32_t futex = stage_cause(stage, CAPTURE_CAUSE_FUTEX, "futex", "");

	stage_wait(stage, "wait", start_until(stage, 10, 500), "work#3", sleeping(stage), 0, 500);

	uint32_t folded = stage_thread(stage, (struct capture_thread){ 1, 11, .folded = 40 });

	stage_wait(stage, "wait", folded, "work#3", sleeping(stage), 0, 300);
	stage_wait(stage, "wait", folded, "rest#4", futex, 300, 500);

	g_autofree char *text = final_summary(stage);

	assert_contains(text, "sleep, at least 2 threads");
	assert_contains(text, "at least 1 idle thread hidden");
}

static void test_a_process_does_not_leave_its_main_thread_behind(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();

	start_until(stage, 10, 300);
	for (uint32_t pid = 11; pid <= 13; pid++)
		sleep_to_the_end(stage, start_until(stage, pid, 300), "main#4", 300);

	g_autofree char *text = final_summary(stage);

	assert_contains(text, "900 ms  sleep");
	assert_null(strstr(text, "idle"));
}

/* Main joins for 800 ms, while two threads nap and a third sleeps once. */
static char *naps_beside(uint64_t sleep_ms)
{
	struct stage *stage = stage_new();

	join_until(stage, start_until(stage, 10, 800), 800);
	stage_wait(stage, "wait", new_thread(stage, 11), "work#3", sleeping(stage), 0, sleep_ms);
	for (uint32_t tid = 12; tid <= 13; tid++) {
		uint32_t thread = new_thread(stage, tid);

		for (uint64_t ms = 0; ms < 800; ms += 20)
			stage_waits(stage, "wait", thread, "nap#5", sleeping(stage), ms, ms + 20,
				    MS / 50);
	}
	return final_summary(stage);
}

static void test_naps_are_idle_only_beside_other_work(G_GNUC_UNUSED void **state)
{
	g_autofree char *beside = naps_beside(790), *alone = naps_beside(200);

	assert_contains(beside, "2 idle threads hidden");
	assert_contains(beside, "790 ms  sleep");
	assert_contains(alone, "1.60 s  sleep");
	assert_null(strstr(alone, "idle"));
}

/* Main joins for 800 ms, while `readers` threads read as long and another sleeps. */
static char *reads_beside(uint32_t readers, uint64_t sleep_ms)
{
	struct stage *stage = stage_new();

	join_until(stage, start_until(stage, 10, 800), 800);
	stage_wait(stage, "wait", new_thread(stage, 11), "work#3", sleeping(stage), 0, sleep_ms);
	for (uint32_t i = 0; i < readers; i++)
		stage_wait(stage, "wait", new_thread(stage, 12 + i), "take#5",
			   stage_cause(stage, CAPTURE_CAUSE_READ, "read", "a pipe"), 0, 800);
	return final_summary(stage);
}

static void test_a_pool_in_one_read_is_idle_beside_other_work(G_GNUC_UNUSED void **state)
{
	g_autofree char *pool = reads_beside(3, 790), *one = reads_beside(1, 790);
	g_autofree char *awaited = reads_beside(3, 500);

	assert_contains(pool, "3 idle threads hidden");
	assert_contains(one, "800 ms  read of a pipe");
	assert_contains(awaited, "2.40 s  read of a pipe");
}

/* The lock is held from line 4 to 6 and from 8 to 10. The sleep on line 7 lies between. */
static char *sleep_between_sections(bool sees_first_release, uint64_t contended_ms)
{
	struct stage *stage = stage_new();
	uint32_t first = stage_start(stage, 10, "app"), lock = stage_lock(stage, "mu");
	uint32_t holder = new_thread(stage, 11), waiter = new_thread(stage, 12);

	stage_wait(stage, "wait", holder, "two#9", sleeping(stage), 0, contended_ms);
	stage_wait(stage, "wait", waiter, "two#4", lock, 0, contended_ms);
	stage_wait(stage, "lock-wait", waiter, "two#4", lock, 0, contended_ms);
	stage_wait(stage, "lock-hold", holder, "two#10", lock, 1, contended_ms);
	stage_wait(stage, "lock-hold", holder, sees_first_release ? "two#6" : "two#10", lock, 0, 1);
	if (sees_first_release)
		stage_wait(stage, "wait", first, "two#8", lock, 0, 1);
	stage_wait(stage, "wait", first, "two#7", sleeping(stage), 200, 700);
	stage->run.duration_ns = 2000ull * MS;
	return final_summary(stage);
}

static void test_a_sleep_between_two_sections_is_under_no_lock(G_GNUC_UNUSED void **state)
{
	g_autofree char *by_lines = sleep_between_sections(true, 600);
	g_autofree char *by_time = sleep_between_sections(false, 250);

	assert_contains(by_lines, "across 600 ms of sleep at line 9");
	assert_contains(by_lines, "500 ms  sleep  ");
	assert_contains(by_time, "across 250 ms of sleep at line 9");
	assert_contains(by_time, "500 ms  sleep  ");
}

static void test_joins_share_a_row_however_they_were_told(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();
	uint32_t first = stage_start(stage, 10, "app");
	const char *stack = "main#2|pthread_join@libc.so.6";

	stage_wait(stage, "wait", first, "main#1", sleeping(stage), 0, 100);
	stage_wait(stage, "wait", first, stack, stage_cause(stage, CAPTURE_CAUSE_JOIN, "futex", ""),
		   100, 400);
	stage_wait(stage, "wait", first, stack,
		   stage_cause(stage, CAPTURE_CAUSE_FUTEX, "futex", ""), 400, 600);

	g_autofree char *text = final_summary(stage);

	assert_contains(text, "500 ms  join of a thread");
}

static void test_a_full_machine_is_told_from_waiting(G_GNUC_UNUSED void **state)
{
	struct stage *stage = stage_new();
	uint32_t thread = stage_start(stage, 10, "app");

	stage_samples(stage, stage_cpu(stage, CAPTURE_SAMPLER_PERF, true, ""), thread, "main#1", 0,
		      100, MS);
	stage_wait(stage, "wait", thread, "[runnable]", 0, 100, 500);

	g_autoptr(capture) capture = stage_finish(stage);
	g_autofree char *text = summary(capture);

	assert_contains(text, "\nMostly queued for a CPU: threads were ready for 400 ms");
	assert_true(strstr(text, "\nWAITING ") < strstr(text, "\nCPU "));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_thread_that_main_waits_for_is_not_idle),
		cmocka_unit_test(test_a_moment_in_a_bare_futex_makes_no_idle_thread),
		cmocka_unit_test(test_the_stack_tells_what_a_futex_is_for),
		cmocka_unit_test(test_a_release_by_a_tail_call_still_leads_to_the_sleep),
		cmocka_unit_test(test_a_joined_sleeper_is_not_left_behind),
		cmocka_unit_test(test_a_folded_entry_gives_the_least_number_of_threads),
		cmocka_unit_test(test_a_process_does_not_leave_its_main_thread_behind),
		cmocka_unit_test(test_naps_are_idle_only_beside_other_work),
		cmocka_unit_test(test_a_pool_in_one_read_is_idle_beside_other_work),
		cmocka_unit_test(test_a_sleep_between_two_sections_is_under_no_lock),
		cmocka_unit_test(test_joins_share_a_row_however_they_were_told),
		cmocka_unit_test(test_a_full_machine_is_told_from_waiting),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
