// A stack and a place to resume on it.
#pragma once
#include <cstddef>

#if defined(__x86_64__)

// `swapcontext` makes a system call on every switch, and a test switches many millions of times.
extern "C" void swap_stacks(void** save, void* resume);
asm(R"(
  .pushsection .text
swap_stacks:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

class Fiber {
  void* top;

 public:
  // `body` must never return.
  void start(char* stack, size_t bytes, void (*body)()) {
    // Six registers for the first switch to pop, the address that it returns to, and a word for alignment.
    auto** words = reinterpret_cast<void**>(stack + bytes) - 8;
    words[6] = reinterpret_cast<void*>(body);
    top = words;
  }

  void switch_to(Fiber& other) { swap_stacks(&top, other.top); }
};

#else
#include <ucontext.h>

class Fiber {
  ucontext_t context;

 public:
  // `body` must never return.
  void start(char* stack, size_t bytes, void (*body)()) {
    getcontext(&context);
    context.uc_stack.ss_sp = stack;
    context.uc_stack.ss_size = bytes;
    makecontext(&context, body, 0);
  }

  void switch_to(Fiber& other) { swapcontext(&context, &other.context); }
};

#endif
