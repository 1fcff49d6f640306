/* The little that a team needs of an instruction set. */
#pragma once

#include <stdint.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

enum { FLOAT_MODE_FLUSH_DENORMALS = 0x8040 }; /* MXCSR's FTZ and DAZ. */

static inline uint64_t float_mode(void) { return _mm_getcsr(); }
static inline void float_mode_set(uint64_t mode) { _mm_setcsr((unsigned)mode); }
static inline void processor_relax(void) { _mm_pause(); }

#elif defined(__aarch64__)

enum { FLOAT_MODE_FLUSH_DENORMALS = 1 << 24 }; /* FPCR's FZ. */

static inline uint64_t float_mode(void)
{
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static inline void float_mode_set(uint64_t mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

static inline void processor_relax(void) { __asm__ volatile("yield"); }

#else
#error "gtrain supports x86-64 and 64-bit Arm"
#endif
