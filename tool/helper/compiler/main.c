// Compiles the PTX on standard input with the driver's own compiler, which needs no GPU and no context.
// The arguments are ptxas's options. Standard output gets the cubin, or else the reason.
//
// The cudaguard program is linked statically and cannot load that library, so it carries this program.
#include "tool/helper/compiler.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

// As in the PTX Compiler API's nvPTXCompiler.h, which not every toolkit installs. Success is 0.
typedef int create_function(void **compiler, size_t length, const char *ptx);
typedef int compile_function(void *compiler, int option_count, char **options);
typedef int size_function(void *compiler, size_t *size);
typedef int fetch_function(void *compiler, void *into);

static void *library;

static void *find(const char *name) {
    void *function = library ? dlsym(library, name) : NULL;
    if (function) return function;
    printf("%s", dlerror());
    exit(COMPILER_MISSING);
}

static bool print_result(void *compiler, size_function *ask_size, fetch_function *fetch) {
    size_t size = 0;
    char *bytes = ask_size(compiler, &size) == 0 ? malloc(size + 1) : NULL;
    bool printed = bytes && fetch(compiler, bytes) == 0 && fwrite(bytes, 1, size, stdout) == size;
    free(bytes);
    return printed && fflush(stdout) == 0;
}

int main(int count, char **arguments) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    library = dlopen("libnvidia-ptxjitcompiler.so.1", RTLD_LAZY);
    create_function *create = find("nvPTXCompilerCreate");
    compile_function *compile = find("nvPTXCompilerCompile");

    size_t size = (size_t)lseek(STDIN_FILENO, 0, SEEK_END); // The text ends in a NUL.
    const char *ptx = mmap(NULL, size, PROT_READ, MAP_PRIVATE, STDIN_FILENO, 0);
    void *compiler;
    if (ptx == MAP_FAILED || create(&compiler, size - 1, ptx) != 0) return COMPILER_FAILED;
    if (compile(compiler, count - 1, arguments + 1) != 0) {
        print_result(compiler, find("nvPTXCompilerGetErrorLogSize"), find("nvPTXCompilerGetErrorLog"));
        return COMPILER_FAILED;
    }
    return print_result(compiler, find("nvPTXCompilerGetCompiledProgramSize"),
                        find("nvPTXCompilerGetCompiledProgram"))
               ? COMPILER_SUCCEEDED
               : COMPILER_FAILED;
}
