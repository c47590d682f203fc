AC_PREREQ([2.69])
AC_INIT([auxprof], [0.3.0])
AC_CONFIG_SRCDIR([include/auxprof.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
LT_INIT([disable-static pic-only])
AC_C_BIGENDIAN([AC_MSG_ERROR([auxprof needs a little-endian host])], [:])

m4_ifndef([PKG_CHECK_MODULES], [m4_fatal([pkg.m4 is missing: install pkg-config, and run autoreconf again])])

# AUXPROF_MISSING(WHAT, DEBIAN, FEDORA, ALPINE). They are listed together, so that one install cures all.
missing=
AC_DEFUN([AUXPROF_MISSING], [missing="$missing
  $1 (Debian: $2; Fedora: $3; Alpine: $4)"])

# AUXPROF_MODULE(VARIABLE, MODULE, DEBIAN, FEDORA, ALPINE)
AC_DEFUN([AUXPROF_MODULE], [PKG_CHECK_MODULES([$1], [$2],
	[DEPS_CFLAGS="$DEPS_CFLAGS $[]$1_CFLAGS" DEPS_LIBS="$DEPS_LIBS $[]$1_LIBS"],
	[AUXPROF_MISSING([$2], [$3], [$4], [$5])])])

PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [AUXPROF_MISSING([pkg-config], [pkg-config], [pkgconf], [pkgconf])])
AUXPROF_MODULE([PROTOBUF_C], [libprotobuf-c], [libprotobuf-c-dev], [protobuf-c-devel], [protobuf-c-dev])
AUXPROF_MODULE([ZLIB], [zlib], [zlib1g-dev], [zlib-devel], [zlib-dev])
AUXPROF_MODULE([ZSTD], [libzstd], [libzstd-dev], [libzstd-devel], [zstd-dev])
AUXPROF_MODULE([ELF], [libelf], [libelf-dev], [elfutils-libelf-devel], [elfutils-dev])
AUXPROF_MODULE([DW], [libdw >= 0.175], [libdw-dev], [elfutils-devel], [elfutils-dev])
AUXPROF_MODULE([ARCHIVE], [libarchive], [libarchive-dev], [libarchive-devel], [libarchive-dev])
AUXPROF_MODULE([XXHASH], [libxxhash >= 0.8], [libxxhash-dev], [xxhash-devel], [xxhash-dev])
AUXPROF_MODULE([UTF8PROC], [libutf8proc], [libutf8proc-dev], [utf8proc-devel], [utf8proc-dev])
AC_SUBST([DEPS_CFLAGS])
AC_SUBST([DEPS_LIBS])

# OpenCSD's own releases have no pkg-config file, so the compiler has the last word.
AC_ARG_WITH([opencsd], [AS_HELP_STRING([--with-opencsd=DIR],
	[use the OpenCSD that is installed under DIR, or was built in its source tree there])])
AS_CASE([$with_opencsd], [''|yes], [PKG_CHECK_MODULES([OPENCSD], [libopencsd], [], [:])],
	[no], [AC_MSG_ERROR([auxprof cannot be built without OpenCSD])],
	[OPENCSD_CFLAGS= OPENCSD_LIBS=
	top=`cd "$with_opencsd" 2>/dev/null && pwd`
	for dir in "$top/include" "$top/decoder/include"; do
		test -f "$dir/opencsd/ocsd_if_version.h" && OPENCSD_CFLAGS="-isystem $dir"
	done
	for dir in "$top"/lib "$top"/lib64 "$top"/lib/"$host_cpu"-* "$top"/decoder/lib/*; do
		if test -f "$dir/libopencsd_c_api.so" || test -f "$dir/libopencsd_c_api.a"; then
			OPENCSD_LIBS="-L$dir" libraries=$dir
		fi
	done
	AS_IF([test -z "$top" || test -z "$OPENCSD_CFLAGS" || test -z "$OPENCSD_LIBS"],
		[AC_MSG_ERROR([$with_opencsd does not hold OpenCSD's headers and libraries])])
	# The older kind of path also serves when one of its two libraries looks for the other.
	LDFLAGS="$LDFLAGS -Wl,-rpath,$libraries -Wl,--disable-new-dtags"])
AC_MSG_CHECKING([for OpenCSD 1.3.3 or later])
given_cppflags=$CPPFLAGS given_libs=$LIBS found=no
CPPFLAGS="$OPENCSD_CFLAGS $CPPFLAGS"
# The static libraries need the C++ runtime.
for runtime in '' -lstdc++; do
	opencsd_libs="$OPENCSD_LIBS -lopencsd_c_api -lopencsd $runtime"
	LIBS="$opencsd_libs $given_libs"
	AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <opencsd/c_api/opencsd_c_api.h>
#include <opencsd/ocsd_if_version.h>
#if OCSD_VER_NUM < 0x010303
#error too old
#endif]], [[return !ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);]])], [found=yes; break])
done
CPPFLAGS=$given_cppflags LIBS=$given_libs
AC_MSG_RESULT([$found])
AS_IF([test $found = yes],
	[DEPS_CFLAGS="$OPENCSD_CFLAGS $DEPS_CFLAGS" DEPS_LIBS="$opencsd_libs $DEPS_LIBS"],
	[AUXPROF_MISSING([OpenCSD 1.3.3 or later], [libopencsd-dev], [opencsd-devel],
		[build it, and give --with-opencsd=DIR])])

found=no
AC_CHECK_HEADERS([libiberty/demangle.h demangle.h], [found=$ac_header; break], [],
	[#define HAVE_DECL_BASENAME 1])
AC_DEFINE_UNQUOTED([DEMANGLE_HEADER], [<$found>], [Where the header of libiberty's demangler is.])
AC_CHECK_LIB([iberty], [cplus_demangle], [DEPS_LIBS="$DEPS_LIBS -liberty"], [found=no])
AS_IF([test $found = no],
	[AUXPROF_MISSING([libiberty and its demangle.h], [libiberty-dev], [binutils-devel], [binutils-dev])])

AC_CHECK_HEADER([linux/perf_event.h], [],
	[AUXPROF_MISSING([Linux's headers], [linux-libc-dev], [kernel-headers], [linux-headers])])
found=no
AC_CHECK_HEADER([fts.h], [AC_SEARCH_LIBS([fts_open], [fts], [found=yes])])
AS_IF([test $found = no], [AUXPROF_MISSING([fts], [libc6-dev], [glibc-devel], [musl-fts-dev])])
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([sqrt], [m])
given_libs=$LIBS
LIBS="$LIBS -pthread"
for function in asprintf madvise memrchr mkostemp pthread_getattr_np qsort_r reallocarray \
		sched_getaffinity strchrnul strsep getopt_long; do
	AC_CHECK_FUNC([$function], [], [AUXPROF_MISSING([$function()], [libc6-dev 2.26 or later],
		[glibc-devel], [musl-dev 1.2.3 or later])])
done
LIBS=$given_libs
AC_CHECK_DECLS([TEMP_FAILURE_RETRY], [], [], [#include <unistd.h>])
AH_BOTTOM([#if !HAVE_DECL_TEMP_FAILURE_RETRY
#define TEMP_FAILURE_RETRY(call) \
	__extension__({ long result_; do result_ = (call); while (result_ == -1 && errno == EINTR); result_; })
#endif])

AC_ARG_VAR([PROTOC_C], [the protobuf-c compiler])
AC_CHECK_PROGS([PROTOC_C], [protoc-c])
AS_IF([test -z "$PROTOC_C"], [AC_CHECK_PROG([PROTOC_C], [protoc-gen-c], [protoc])])
AS_IF([test -z "$PROTOC_C"],
	[AUXPROF_MISSING([protoc-c], [protobuf-c-compiler], [protobuf-c-compiler], [protobuf-c-compiler])])

AS_IF([test -n "$missing"], [AC_MSG_ERROR([these were not found:$missing])])

AC_ARG_VAR([PYTHON], [the Python that runs the tests and auxprof-fleet])
AC_PATH_PROG([PYTHON], [python3], [python3], [/usr/bin$PATH_SEPARATOR$PATH])

AC_ARG_ENABLE([werror],
	[AS_HELP_STRING([--enable-werror], [turn on every warning that CI uses, as errors])])
AS_IF([test "$enable_werror" = yes],
	[WARNINGS="-Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Werror"],
	[WARNINGS="-Wall"])
AC_SUBST([WARNINGS])

AC_CONFIG_FILES([Makefile auxprof.pc])
AC_OUTPUT
