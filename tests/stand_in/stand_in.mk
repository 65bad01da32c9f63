# The stand-in as the drivers of older CUDAs, and the image that the test programs load.

OLDER_CUDAS := 12000 12020 12040 12050
OLDER_STAND_INS := $(OLDER_CUDAS:%=$(TEST_OUT)/stand_in_%/libcuda.so.1)
end-to-end-programs: $(OLDER_STAND_INS)

$(TEST_OUT)/stand_in_%/libcuda.so.1: $(STAND_IN) $(STAND_IN_COMPILER)
	@mkdir -p $(@D) && cp $(STAND_IN_COMPILER) $(@D)
	awk 'BEGIN { print "{ local:" } /^[0-9]/ && $$1 > $* { print $$2 ";" } END { print "};" }' \
	    tests/stand_in/newer_calls.txt > $@.hidden
	$(CC) $(TEST_FLAGS) -g -o $@ tests/stand_in/*.c $(STAND_IN_FLAGS) -DSTAND_IN_CUDA=$* \
	    -Xlinker --version-script=$@.hidden -ldl -pthread

# It has no PTX, so these kernels are not checked inside.
$(KERNEL_IMAGE): tests/stand_in/kernels.cu | setup
	@mkdir -p $(@D)
	$(NVCC) -w -cubin -arch=sm_90 -o $@.cubin $<
	$(CUDA_HOME)/bin/bin2c --const --static --type longlong --name kernel_image $@.cubin > $@

# The same kernels for any GPU.
$(KERNEL_PTX): tests/stand_in/kernels.cu | setup
	@mkdir -p $(@D)
	$(NVCC) -w -fatbin -lineinfo -arch=compute_75 -o $@.fatbin $<
	$(CUDA_HOME)/bin/bin2c --const --static --type longlong --name kernel_ptx $@.fatbin > $@

lint: $(KERNEL_IMAGE) $(KERNEL_PTX)

.PHONY: test-older-drivers
test-older-drivers: all end-to-end-programs
	$(foreach cuda,12000 12020 12040,STAND_IN_CUDA=$(cuda) BUILD=$(BUILD) python3 tests/run.py end_to_end &&) true
