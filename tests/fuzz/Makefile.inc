# `make PROGRAM` does not make these first, as `make all` does.
built-sources: $(BUILT_SOURCES)

# tests/fuzz/run.sh builds these, with clang.
EXTRA_PROGRAMS = \
	tests/fuzz/branch_list \
	tests/fuzz/convert \
	tests/fuzz/counts \
	tests/fuzz/deframe \
	tests/fuzz/differential \
	tests/fuzz/native \
	tests/fuzz/opencsd \
	tests/fuzz/records \
	tests/fuzz/spe
EXTRA_LTLIBRARIES = tests/fuzz/libfuzz.la
tests_fuzz_libfuzz_la_SOURCES = tests/fuzz/fuzz.c tests/fuzz/fuzz.h tests/fuzz/trace.c tests/fuzz/trace.h
tests_fuzz_libfuzz_la_LIBADD = libcore.la
FUZZ_LIBS = tests/fuzz/libfuzz.la
tests_fuzz_branch_list_LDADD = $(FUZZ_LIBS)
tests_fuzz_convert_LDADD = $(FUZZ_LIBS)
tests_fuzz_counts_LDADD = $(FUZZ_LIBS)
tests_fuzz_deframe_LDADD = $(FUZZ_LIBS)
tests_fuzz_differential_LDADD = $(FUZZ_LIBS)
tests_fuzz_native_LDADD = $(FUZZ_LIBS)
tests_fuzz_opencsd_LDADD = $(FUZZ_LIBS)
tests_fuzz_records_LDADD = $(FUZZ_LIBS)
tests_fuzz_spe_LDADD = $(FUZZ_LIBS)

fuzzers: $(FUZZ_LIBS)
	$(MAKE) $(AM_MAKEFLAGS) LDFLAGS="$(LDFLAGS) -fsanitize=fuzzer -fsanitize-link-c++-runtime" $(EXTRA_PROGRAMS)

.PHONY: built-sources fuzzers
