AC_CHECK_HEADER([libiberty/demangle.h], [],
	[AC_MSG_ERROR([libiberty's headers were not found (Debian: libiberty-dev)])],
	[#define HAVE_DECL_BASENAME 1])
AC_CHECK_LIB([iberty], [cplus_demangle], [DEPS_LIBS="$DEPS_LIBS -liberty"],
	[AC_MSG_ERROR([libiberty was not found (Debian: libiberty-dev)])])
AC_SEARCH_LIBS([dlopen], [dl])
