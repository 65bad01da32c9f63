"""The way in to cuBLAS and the other libraries, and what becomes of their failures."""

import shutil
import unittest

import harness
from end_to_end.support import LIMIT_S, PROGRAMS, STAND_IN, Case, place

FOLDER = PROGRAMS / "libraries"
USER = "libraries/blas_user.c"
MPIS = {"ompi-c": "mpirun.openmpi", "mpich": "mpirun.mpich"}
ON_THIS_HOST = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_btl": "self,vader",
    "HYDRA_IFACE": "lo",
    "UCX_TLS": "self,sm",
}


def use(*command, mistake="", options=""):
    return harness.run(command, options, env={**STAND_IN, "MISTAKE": mistake}, limit_s=LIMIT_S)


class Linking(Case):
    def test_each_way_of_linking_is_checked_from_the_first_call(self):
        for linking in ("lazy", "now", "no-plt", "no-pie"):
            self.expect_clean(use(FOLDER / f"user.{linking}"))
            for mistake in ("first", "second", "wide", *["stored"] * (linking != "lazy")):
                with self.subTest(linking=linking, mistake=mistake):
                    run = use(FOLDER / f"user.{linking}", mistake=mistake)
                    self.expect(run, ["error[bad-size]"])
                    self.expect_at(run.findings[0], place(USER, mistake))

    def test_a_static_copy_runs_unchecked(self):
        self.expect_clean(use(FOLDER / "static", mistake="first"))

    def test_two_versions_each_keep_their_own_calls(self):
        command = [PROGRAMS / "load_plugins", FOLDER / "plugin.12.so", FOLDER / "plugin.13.so"]
        preloaded = {"LD_PRELOAD": f"{harness.LIBRARY}:{FOLDER}/libcublas.so.13:{FOLDER}/plugin.12.so"}
        # A preloaded plug-in is bound lazily, and with two versions its first call is not checked.
        for env, first_calls in (({}, 2), (preloaded, 1)):
            run = harness.run(command, env={**STAND_IN, "MISTAKE": "wide", **env})
            self.assertEqual(run.stdout, "version 12\nversion 13\n", run)
            self.expect(run, ["error[bad-size]"] * first_calls)
            run = harness.run(command, env={**STAND_IN, "MISTAKE": "second", **env})
            self.expect(run, ["error[bad-size]"] * 2)

    def test_a_missing_library_stays_missing(self):
        run = use(FOLDER / "seeker")
        self.assertEqual((run.status, run.output), (0, ""))

    def test_a_library_from_dlopen_is_checked_and_can_be_unloaded(self):
        run = use(FOLDER / "seeker", FOLDER / "libcublas.so.12")
        self.expect(run, ["error[bad-size]"])
        self.assertIn("cublasScopy: n = 5 makes x 20 B, but #1 has 16", run.stderr)

    def test_the_option_turns_it_off(self):
        self.expect_clean(use(FOLDER / "user.now", mistake="first", options="libraries=0"))


class Failures(Case):
    def test_an_ignored_failure_is_reported_where_it_was_dropped(self):
        run = use(FOLDER / "user.lazy", mistake="ignored")
        self.expect(run, ["error[bad-size]"])
        self.assertIn(
            "cublasSgemm failed with CUBLAS_STATUS_INVALID_VALUE: lda = 4 is less than the 8 rows of A",
            run.stderr,
        )
        self.assertIn("went on without checking", run.stderr)

    def test_a_failure_that_ends_the_program_is_explained(self):
        self.expect(use(FOLDER / "user.lazy", mistake="fatal"), ["error[bad-size]"], 1)

    def test_the_log_has_the_programs_calls_in_the_librarys_names(self):
        log = use(FOLDER / "user.lazy", options="log=calls").stderr
        self.assertRegex(
            log,
            r"cublasSswap_64\(handle=0x\w+, n=64, x=#1 256 B, incx=1, .*\) = CUBLAS_STATUS_SUCCESS",
        )
        self.assertEqual(log.count("cublasScopy("), 2, log)


def sweep_mpi(case, driver):
    """On each MPI that is installed. `driver` is the environment that picks CUDA's driver."""
    for mpi, launcher in MPIS.items():
        with case.subTest(mpi):
            if not (FOLDER / f"mpi.{mpi}").exists() or not shutil.which(launcher):
                raise unittest.SkipTest(f"needs {launcher}")
            preload = ["env", f"LD_PRELOAD={harness.LIBRARY}", FOLDER / f"mpi.{mpi}"]
            run = harness.run([launcher, "-n", "2", *preload], preload=False, env={**driver, **ON_THIS_HOST})
            case.assertEqual(run.stdout.count("done"), 2, run)
            case.assertEqual(run.stdout.replace("done", "").split("=")[0].strip(), "", run.stdout)
            case.assertEqual(
                set(run.labels), {"error[bad-size]", "warning[bad-size]", "warning[stream-race]"}
            )
            case.assertRegex(
                run.stderr, r"MPI_Irecv writes #\d+, and nothing orders it after cuMemsetD8Async"
            )


class Mpi(Case):
    def test_each_routine_is_silent_with_exact_buffers_and_fires_with_short_ones(self):
        sweep_mpi(self, STAND_IN)
