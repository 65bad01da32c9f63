"""What the library brings into a process, and what a process without CUDA notices of it."""

import re
import subprocess

import harness
from end_to_end.support import PROGRAMS, Case

WITHOUT_CUDA = PROGRAMS / "without_cuda"
HOOKS = {"dlsym", "sigaction", "signal", "_exit", "_Exit", "__gmon_start__", "__asan_default_options"}
HOOKS |= {"dup2", "dup3", "freopen", "freopen64", "prctl", "nvrtcCompileProgram", "dladdr"}
HOOKS |= {
    "quick_exit",
    "fexecve",
    "execveat",
    "execl",
    "execlp",
    "execle",
    "execv",
    "execvp",
    "execve",
    "execvpe",
}
# PyTorch's tensors, and NVTX's annotations.
HOOKS |= {
    "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE",
    "getenv",
    "InitializeInjectionNvtxExtension",
}
# The kernel would fail these on a protected page, so they lift the protection first.
HOOKS |= {"read", "pread", "pread64", "readv", "preadv", "preadv64", "preadv2", "preadv64v2"}
HOOKS |= {"write", "pwrite", "pwrite64", "writev", "pwritev", "pwritev64", "pwritev2", "pwritev64v2"}
HOOKS |= {"recv", "recvfrom", "recvmsg", "recvmmsg", "send", "sendto", "sendmsg", "sendmmsg"}
HOOKS |= {"fread", "fread_unlocked", "fwrite", "fwrite_unlocked", "getrandom", "vmsplice", "syscall"}
HOOKS |= {"aio_read", "aio_read64", "aio_write", "aio_write64", "lio_listio", "lio_listio64"}
HOOKS |= {"process_vm_readv", "process_vm_writev"}
HOOKS |= {"__read_chk", "__pread_chk", "__pread64_chk", "__recv_chk", "__fread_chk"}
HOOKS |= {"__fread_unlocked_chk", "puts", "fputs", "fputs_unlocked", "setvbuf", "setbuf", "setbuffer"}
WITH_64 = """open openat creat fopen truncate stat lstat fstat fstatat __xstat __lxstat __fxstat __fxstatat
    statfs fstatfs statvfs fstatvfs fcntl getrlimit setrlimit prlimit sendfile"""
WITH_AT = "mkdir mkfifo link symlink unlink rename readlink"
ATTRIBUTES = "getxattr setxattr listxattr removexattr"
OTHERS = """__open_2 __open64_2 __openat_2 __openat64_2 opendir getcwd __getcwd_chk chdir __readlink_chk
    __readlinkat_chk rmdir remove access faccessat chmod fchmodat chown lchown fchownat utime utimes utimensat
    futimens inotify_add_watch renameat2 getdents64 statx pipe pipe2 socketpair bind connect setsockopt
    getsockname getpeername epoll_ctl msgsnd msgctl semop semtimedop semctl shmctl clock_gettime getrusage
    sysinfo uname getitimer timerfd_gettime sigpending getgroups ioctl poll __poll_chk __ppoll_chk select
    epoll_wait eventfd_read accept accept4 getsockopt msgrcv splice copy_file_range nanosleep clock_nanosleep
    setitimer timerfd_settime sigwaitinfo sigtimedwait wait waitpid wait3 wait4 waitid system popen"""
HOOKS |= {name + ending for name in WITH_64.split() for ending in ("", "64")}
HOOKS |= {name + ending for name in WITH_AT.split() for ending in ("", "at")}
HOOKS |= {start + name for name in ATTRIBUTES.split() for start in ("", "l", "f")}
HOOKS |= set(OTHERS.split())
# A fault on a protected page must not find its signal blocked.
HOOKS |= {"pthread_sigmask", "sigprocmask", "sigsuspend", "ppoll", "pselect", "epoll_pwait"}


def inspect(*command):
    return subprocess.check_output([*command, harness.LIBRARY], text=True)


class Library(Case):
    def test_needs_libc_alone(self):
        needed = set(re.findall(r"NEEDED\s+(\S+)", inspect("objdump", "-p")))
        # Before glibc 2.34, these two parts of it were files of their own.
        self.assertEqual(needed - {"libdl.so.2", "libpthread.so.0"}, {"libc.so.6"})

    def test_exports_only_what_it_intercepts_or_declares(self):
        names = {line.split()[-1] for line in inspect("nm", "-D", "--defined-only").splitlines()}
        others = {name for name in names if not re.match(r"(cu|cuda|__cuda)[A-Z]|cudaguard_", name)}
        self.assertEqual(others, HOOKS)
        self.assertLessEqual({"cudaMalloc", "cudaMemcpy_ptds", "cuMemAlloc_v2", "cuLaunchKernel_ptsz"}, names)

    def test_wraps_the_calls_of_cuda_12_and_13(self):
        only_12 = {"cudaGetDeviceProperties_v2", "cudaStreamGetCaptureInfo_v2", "cudaThreadSynchronize"}
        only_13 = {"cuCtxSynchronize_v2", "__cudaLaunchKernel", "cuMemcpyBatchAsync_v2", "cuMemGetMemPool"}
        self.assertLessEqual(only_12 | only_13, set(inspect("nm", "-D", "--defined-only").split()))


class WithoutCuda(Case):
    def test_is_silent_and_keeps_the_status(self):
        run = harness.run(["sh", "-c", "echo one | cat; exit 5"])
        self.assertEqual((run.status, run.stdout, run.stderr), (5, "one\n", ""))

    def test_cuda_is_not_found_because_of_the_wrappers(self):
        run = harness.run([WITHOUT_CUDA, "cuInit", "cuGetProcAddress", "cudaMalloc", "cuserid"])
        self.assertEqual((run.stdout.splitlines(), run.stderr), (["missing"] * 3 + ["found"], ""))

    def test_a_later_preload_finds_the_function_after_its_own(self):
        preload = f"{harness.LIBRARY}:{PROGRAMS / 'next_puts.so'}"
        run = harness.run([WITHOUT_CUDA, "printf"], env={"LD_PRELOAD": preload})
        self.assertEqual(run.output, "wrapped: found\n")
