/* A perf map or a jitdump, by the first byte. Each piece is appended, or else starts it anew. */
#include <sys/mman.h>
#include <unistd.h>

#include "collector/base/io.h"
#include "collector/symbols/jit_file.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/jit_dumps.h"

#define ANEW "\375"

static bool look_up(const struct jit_table *table)
{
	static const uint64_t addresses[] = { 0, 0x1000, 0x1010, 0x1040, 0x2008, UINT64_MAX };
	const struct jit_span spans[] = { { 150, 150 }, { 0, UINT64_MAX }, { jit_now_ns(), -1 } };
	bool has_name = false;

	for (size_t i = 0; i < G_N_ELEMENTS(addresses) * G_N_ELEMENTS(spans); i++) {
		uint64_t address = addresses[i / G_N_ELEMENTS(spans)];
		struct jit_answer answer =
			jit_table_find(table, address, spans[i % G_N_ELEMENTS(spans)]);

		if (!answer.code)
			continue;
		g_assert_cmpuint(address - answer.code->start, <, answer.code->size);

		struct symbol_place place = jit_answer_place(answer, address);

		has_name |= strlen(place.name) + strlen(place.source ?: "") > 0;
	}
	return has_name;
}

static bool run(struct cursor input)
{
	struct jit_file *file = jit_file_new(fuzz_byte(&input) % JIT_FILE_KINDS, 1);
	int fd = memfd_create("jit", MFD_CLOEXEC);
	bool has_name = false;

	jit_file_follow(file, dup(fd));
	while (cursor_left(&input)) {
		struct cursor piece = fuzz_next_piece(&input);

		if (cursor_left(&piece) && *piece.next == (uint8_t)*ANEW) {
			cursor_take(&piece, 1);
			g_assert_true(ftruncate(fd, 0) == 0 && lseek(fd, 0, SEEK_SET) == 0);
		}
		g_assert_true(io_write_all(fd, piece.next, cursor_left(&piece)));
		jit_file_update(file);
		has_name |= look_up(jit_file_table(file));
	}
	close(fd);
	jit_file_free(file);
	return has_name;
}

static void add_seeds(GPtrArray *seeds)
{
	put_text(PUT(fuzz_new_seed(seeds), uint8_t, JIT_FILE_MAP),
		 "1000 20 JS:*hot /h.js:1:2\n0x2000 0x10 int Shop.sum(int)\r\n1008 4" FUZZ_CUT
		 "0 Eval:~ /h.js\n" FUZZ_CUT ANEW "1010 8 py::main:/a.py\n");
	for (int is_v8 = 0; is_v8 < 2; is_v8++) {
		g_autoptr(GByteArray) dump = busy_dump();
		GByteArray *seed = PUT(fuzz_new_seed(seeds), uint8_t, JIT_FILE_DUMP);

		memcpy(dump->data + 16, &(uint32_t){ is_v8 ? V8_PADDING : 0 }, 4);
		fuzz_splice(dump, dump->len / 2, 0, FUZZ_CUT, strlen(FUZZ_CUT));
		g_byte_array_append(seed, dump->data, dump->len);
	}
}

const struct fuzz_target fuzz_jit = { "jit", run, add_seeds, NULL };
