/* Switches stacks by hand: swapcontext makes a system call each time, and a warp's shuffle takes
 * 32 switches. Only the registers that a call must preserve are saved. */
#include "sim.h"

#if defined(__x86_64__)

enum { FRAME_WORDS = 8, RETURN_WORD = 6 }; /* The last word aligns the stack as a call would. */

__asm__(".pushsection .text\n"
        ".globl fiber_switch\n"
        "fiber_switch:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi)\n"
        "mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "ret\n"
        ".popsection");

#else

enum { FRAME_WORDS = 20, RETURN_WORD = 11 };

__asm__(".pushsection .text\n"
        ".globl fiber_switch\n"
        ".balign 4\n"
        "fiber_switch:\n"
        "stp x19, x20, [sp, #-160]!; stp x21, x22, [sp, #16]; stp x23, x24, [sp, #32]\n"
        "stp x25, x26, [sp, #48]; stp x27, x28, [sp, #64]; stp x29, x30, [sp, #80]\n"
        "stp d8, d9, [sp, #96]; stp d10, d11, [sp, #112]\n"
        "stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]\n"
        "mov x2, sp; str x2, [x0]; mov sp, x1\n"
        "ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]\n"
        "ldp d8, d9, [sp, #96]; ldp d10, d11, [sp, #112]\n"
        "ldp x25, x26, [sp, #48]; ldp x27, x28, [sp, #64]; ldp x29, x30, [sp, #80]\n"
        "ldp x21, x22, [sp, #16]; ldp x23, x24, [sp, #32]; ldp x19, x20, [sp], #160\n"
        "ret\n"
        ".popsection");

#endif

void *fiber_new(char *stack_top, void (*entry)(void))
{
    uintptr_t *frame = (uintptr_t *)stack_top - FRAME_WORDS;
    frame[RETURN_WORD] = (uintptr_t)entry;
    return frame;
}
