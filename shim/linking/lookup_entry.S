// dlsym: asks clwatch_choose_dlsym (lookup.cc) who should answer, and jumps there with the
// caller's arguments and return address in place. C++ cannot promise such a tail call.

        .text
        .globl  dlsym
        .type   dlsym, %function
        .balign 16

#if defined(__x86_64__)
dlsym:
        .cfi_startproc
        endbr64
        sub     $24, %rsp
        .cfi_adjust_cfa_offset 24
        mov     %rdi, (%rsp)
        mov     %rsi, 8(%rsp)
        call    clwatch_choose_dlsym
        mov     (%rsp), %rdi
        mov     8(%rsp), %rsi
        add     $24, %rsp
        .cfi_adjust_cfa_offset -24
        jmp     *%rax
        .cfi_endproc
#elif defined(__aarch64__)
dlsym:
        hint    34      // bti c
        stp     x29, x30, [sp, #-32]!
        mov     x29, sp
        stp     x0, x1, [sp, #16]
        bl      clwatch_choose_dlsym
        mov     x16, x0
        ldp     x0, x1, [sp, #16]
        ldp     x29, x30, [sp], #32
        br      x16
#elif defined(__arm__)
        .arm
dlsym:
        push    {r0, r1, r2, lr}
        bl      clwatch_choose_dlsym
        mov     ip, r0
        pop     {r0, r1, r2, lr}
        bx      ip
#else
#error "clwatch supports x86-64, AArch64 and 32-bit ARM"
#endif

        .size   dlsym, . - dlsym
        .section .note.GNU-stack, "", %progbits
