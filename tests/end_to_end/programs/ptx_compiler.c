// A stand-in libnvidia-ptxjitcompiler.so.1. Its "cubin" is the PTX behind a mark, which the stand-in driver
// knows. It refuses the instruction "nosuch". It takes a minute over "laborious" with the checks of unwritten
// words, and over "tedious" with those for races. It takes 3 seconds over "lengthy".
#include "stand_in/kernel_names.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

int nvPTXCompilerCreate(const char **compiler, size_t length, const char *ptx);
int nvPTXCompilerCompile(const char *ptx, int option_count, char **options);
int nvPTXCompilerGetCompiledProgramSize(const char *ptx, size_t *size);
int nvPTXCompilerGetCompiledProgram(const char *ptx, char *cubin);
int nvPTXCompilerGetErrorLogSize(const char *ptx, size_t *size);
int nvPTXCompilerGetErrorLog(const char *ptx, char *log);

static const char complaint[] = "no such instruction\nand so on";

int nvPTXCompilerCreate(const char **compiler, size_t length, const char *ptx) {
    *compiler = ptx;
    return strlen(ptx) != length;
}

int nvPTXCompilerCompile(const char *ptx, int option_count, char **options) {
    if (strstr(ptx, "laborious") && strstr(ptx, "unwritten")) sleep(60);
    if (strstr(ptx, "tedious") && strstr(ptx, "cudaguard_race")) sleep(60);
    if (strstr(ptx, "lengthy")) sleep(3);
    return option_count < 1 || strcmp(options[0], "--gpu-name=sm_90") != 0 || strstr(ptx, "nosuch");
}

int nvPTXCompilerGetCompiledProgramSize(const char *ptx, size_t *size) {
    *size = strlen(COMPILED_MARK) + strlen(ptx) + 1;
    return 0;
}

int nvPTXCompilerGetCompiledProgram(const char *ptx, char *cubin) {
    return sprintf(cubin, COMPILED_MARK "%s", ptx) < 0;
}

int nvPTXCompilerGetErrorLogSize(const char *ptx, size_t *size) {
    (void)ptx;
    *size = sizeof complaint;
    return 0;
}

int nvPTXCompilerGetErrorLog(const char *ptx, char *log) {
    (void)ptx;
    memcpy(log, complaint, sizeof complaint);
    return 0;
}
