# For test_libraries.py: two versions of a stand-in for cuBLAS, and each way of linking with them.
BLAS_SOURCE := $(E2E_SOURCE)/libraries
BLAS_OUT := $(E2E_OUT)/libraries
BLAS_LINK_lazy := -DONLY_CALLS -z lazy
BLAS_LINK_now := -z now -z relro
BLAS_LINK_no-plt := -fno-plt
BLAS_LINK_no-pie := -fno-pie -no-pie -z lazy
uses_blas = $(STAND_IN) $(BLAS_OUT)/libcublas.so.$(1) -Xlinker -rpath=$(abspath $(BLAS_OUT))

end-to-end-programs: $(addprefix $(BLAS_OUT)/, seeker static $(addprefix user.,lazy now no-plt no-pie) plugin.12.so plugin.13.so)
.SECONDARY: $(BLAS_OUT)/libcublas.so.12 $(BLAS_OUT)/libcublas.so.13

$(BLAS_OUT)/libcublas.so.%: $(BLAS_SOURCE)/stand_in_blas.c $(BLAS_SOURCE)/blas.h | setup
	$(call build_c_program,-DVERSION=$* -fPIC -shared -Xlinker -soname=$(@F) -Xlinker --default-symver)

$(BLAS_OUT)/user.%: $(BLAS_SOURCE)/blas_user.c $(BLAS_OUT)/libcublas.so.13 $(STAND_IN)
	$(call build_c_program,$(BLAS_LINK_$*) $(call uses_blas,13))

$(BLAS_OUT)/plugin.%.so: $(BLAS_SOURCE)/blas_user.c $(BLAS_OUT)/libcublas.so.% $(STAND_IN)
	$(call build_c_program,-fPIC -shared $(BLAS_LINK_lazy) -Xlinker -Bsymbolic $(call uses_blas,$*))

$(BLAS_OUT)/static: $(BLAS_SOURCE)/blas_user.c $(BLAS_SOURCE)/stand_in_blas.c $(STAND_IN)
	$(call build_c_program,-rdynamic $(STAND_IN))

$(BLAS_OUT)/seeker: $(BLAS_SOURCE)/blas_seeker.c $(STAND_IN)
	$(call build_c_program,$(STAND_IN))

# Not part of the product's build, which would fail where these headers are of another toolkit.
HAS_LIBRARY_HEADERS := $(wildcard $(call cuda_headers,$(CUDA_HOME))/cublasLt.h)
end-to-end-programs: $(if $(HAS_LIBRARY_HEADERS),$(BLAS_OUT)/headers.o)
$(BLAS_OUT)/headers.o: $(BLAS_SOURCE)/headers.c $(wildcard shim/api/librar*)
	@mkdir -p $(@D)
	$(CC) $(C_FLAGS) -c -o $@ $<

# One program for each MPI that is installed. The table is checked against that MPI's header on the way.
INSTALLED_MPIS := $(foreach mpi,ompi-c mpich,$(shell pkg-config --exists $(mpi) 2> /dev/null && echo $(mpi)))
mpi_headers = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(1)))
kernels end-to-end-programs: $(INSTALLED_MPIS:%=$(BLAS_OUT)/mpi.%)
lint: TEST_FLAGS += $(if $(INSTALLED_MPIS),$(call mpi_headers,$(firstword $(INSTALLED_MPIS))))

$(BLAS_OUT)/mpi.%: $(BLAS_SOURCE)/mpi_user.c $(wildcard shim/api/librar*) $(STAND_IN)
	$(if $(HAS_LIBRARY_HEADERS),$(CC) $(C_FLAGS) $(call mpi_headers,$*) -DWITH_MPI -fsyntax-only $(BLAS_SOURCE)/headers.c)
	@mkdir -p $(@D)
	$(CC) $(TEST_FLAGS) $(call mpi_headers,$*) -g -o $@ $< $(STAND_IN) $(shell pkg-config --libs $*) -ldl
