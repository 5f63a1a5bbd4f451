// Spends its time at instructions where a stack is hard to find; the argument says at which.
//
// build: cc -O2 -g -fPIC -shared -DLIBRARY {src} -o {dir}/libleaf.so
// build: cc -O2 -g -fuse-ld=lld -fno-omit-frame-pointer {src} -o {out} -L{dir} -lleaf -Wl,-rpath,{dir},-z,lazy
#ifdef LIBRARY
void leaf(void)
{
}
#else
#include "tests/e2e/host.h"

#include "tests/e2e/burn.h"
#include "tests/e2e/processor.h"

#define REPEAT FOR_CPU_US(400000) for (int i_ = 0; i_ < 20000; i_++)

void leaf(void);
void frameless(void), spoils_frame_pointer(action callee);
#ifdef __aarch64__
#define SAVED_REGISTERS "x19", "x20", "x21", "x22", "x23"
__asm__(".pushsection .text\n"
	".globl frameless; .type frameless, %function\n"
	"frameless: hint #34; mov w9, #300\n"
	"1: subs w9, w9, #1; b.ne 1b\n"
	"  ret\n"
	"  .size frameless, . - frameless\n"
	".globl spoils_frame_pointer; .type spoils_frame_pointer, %function\n"
	"spoils_frame_pointer: .cfi_startproc\n"
	"  stp x29, x30, [sp, #-16]!; .cfi_def_cfa_offset 16\n"
	"  .cfi_offset x29, -16; .cfi_offset x30, -8\n"
	"  mov x29, #1; blr x0\n"
	"  ldp x29, x30, [sp], #16; .cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30\n"
	"  ret\n"
	"  .cfi_endproc; .size spoils_frame_pointer, . - spoils_frame_pointer\n"
	".popsection");
#else
#define SAVED_REGISTERS "rbx", "r12", "r13", "r14", "r15"
__asm__(".pushsection .text\n"
	".globl frameless; .type frameless, @function\n"
	"frameless: mov $300, %ecx\n"
	"1: dec %ecx; jnz 1b\n"
	"  ret\n"
	"  .size frameless, . - frameless\n"
	".globl spoils_frame_pointer; .type spoils_frame_pointer, @function\n"
	"spoils_frame_pointer: .cfi_startproc\n"
	"  push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
	"  mov $1, %ebp; call *%rdi\n"
	"  pop %rbp; .cfi_def_cfa_offset 8\n"
	"  ret\n"
	"  .cfi_endproc; .size spoils_frame_pointer, . - spoils_frame_pointer\n"
	".popsection");
#endif

NOINLINE void saves_registers(void)
{
	__asm__ volatile("" : : : SAVED_REGISTERS);
}

/* While it aligns the stack, its caller's frame is known only from a scratch register. */
NOINLINE void realigns(int size)
{
	_Alignas(64) char aligned[64];
	char varying[size];

	escape(aligned);
	escape(varying);
	saves_registers();
}

NOINLINE void prologues(void)
{
	REPEAT realigns(8);
}

NOINLINE void stubs(void)
{
	REPEAT leaf();
}

NOINLINE void vdso(void)
{
	REPEAT clock_gettime(CLOCK_MONOTONIC, &(struct timespec){ 0 });
}

NOINLINE void assembly(void)
{
	REPEAT frameless();
	REPEAT spoils_frame_pointer(frameless);
}

typedef void thunk(action callee);

static thunk *generate_thunk(void)
{
	static const unsigned char bytes[] = FRAMED_CALL;
	char *page = guarded_stack(4096);

	memcpy(page + 64, bytes, sizeof(bytes));
	if (mprotect(page, 4096, PROT_READ | PROT_EXEC) != 0)
		skip("executable mappings are forbidden");
	return (thunk *)(page + 64);
}

NOINLINE void generated(void)
{
	thunk *code = generate_thunk();

	REPEAT code(saves_registers);
}

NOINLINE void on_step(int number)
{
	CHURN(1, number);
}

#ifdef __aarch64__
#define FLIP_TRAP_FLAG() skip("only a debugger can step a program here")
#else
#define FLIP_TRAP_FLAG() __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() ^ 0x100)
#endif

NOINLINE void step_through(thunk *code)
{
	FLIP_TRAP_FLAG();
	realigns(8);
	leaf();
	leaf();
	frameless();
	spoils_frame_pointer(saves_registers);
	code(saves_registers);
	clock_gettime(CLOCK_MONOTONIC, &(struct timespec){ 0 });
	FLIP_TRAP_FLAG();
}

NOINLINE void stepped(void)
{
	CHURN(1, 1);
	CHECK(signal(SIGTRAP, on_step) != SIG_ERR);
	step_through(generate_thunk());
}

NOINLINE void loader(void)
{
	FOR_CPU_US(400000)
	CHECK(dlclose(dlopen("libm.so.6", RTLD_NOW)) == 0);
}

NOINLINE void on_signal(int number)
{
	CHECK(number == SIGUSR1);
	BURN(400);
}

NOINLINE void handler(void)
{
	CHECK(signal(SIGUSR1, on_signal) != SIG_ERR && raise(SIGUSR1) == 0);
}

NOINLINE void fiber(void)
{
	ucontext_t inside, outside;

	CHECK(getcontext(&inside) == 0);
	inside.uc_stack = (stack_t){ .ss_sp = guarded_stack(16 * KIB), .ss_size = 16 * KIB };
	inside.uc_link = &outside;
	makecontext(&inside, prologues, 0);
	CHECK(swapcontext(&outside, &inside) == 0);
}

/* Its tables are wrong, and lead wherever its argument points. */
void misdescribed(const void *wild);
#ifdef __aarch64__
__asm__(".pushsection .text\n"
	".globl misdescribed; .type misdescribed, %function\n"
	"misdescribed: .cfi_startproc; .cfi_def_cfa x0, 16; .cfi_offset x30, -8\n"
	"  mov w9, #300\n"
	"1: subs w9, w9, #1; b.ne 1b\n"
	"  ret\n"
	"  .cfi_endproc; .size misdescribed, . - misdescribed\n"
	".popsection");
#else
__asm__(".pushsection .text\n"
	".globl misdescribed; .type misdescribed, @function\n"
	"misdescribed: .cfi_startproc; .cfi_def_cfa %rdi, 16\n"
	"  mov $300, %ecx\n"
	"1: dec %ecx; jnz 1b\n"
	"  ret\n"
	"  .cfi_endproc; .size misdescribed, . - misdescribed\n"
	".popsection");
#endif

NOINLINE void wrong_tables(void)
{
	char *page = guarded_stack(4096);

	memset(page, 1, 4096);
	REPEAT misdescribed(page);
	CHECK(mprotect(page, 4096, PROT_NONE) == 0);
	REPEAT misdescribed(page);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
#define RUN_IF_NAMED(name)           \
	if (!strcmp(argv[1], #name)) \
	name()
	RUN_IF_NAMED(prologues);
	RUN_IF_NAMED(stubs);
	RUN_IF_NAMED(vdso);
	RUN_IF_NAMED(assembly);
	RUN_IF_NAMED(generated);
	RUN_IF_NAMED(stepped);
	RUN_IF_NAMED(loader);
	RUN_IF_NAMED(handler);
	RUN_IF_NAMED(fiber);
	RUN_IF_NAMED(wrong_tables);
	return ok();
}
#endif
