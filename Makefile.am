ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -include config.h -I$(srcdir)/include -I$(srcdir)/src -Iproto $(DEPS_CFLAGS)
# Fused multiplication would round differently on AArch64, and every host must write the same bytes.
AM_CFLAGS = -std=gnu11 -pthread -ffp-contract=off -fvisibility=hidden $(WARNINGS)

# The command links the library's objects directly, so that it runs from any prefix.
noinst_LTLIBRARIES = libcore.la
libcore_la_LIBADD = $(DEPS_LIBS)
include src/sources.am

BUILT_SOURCES = $(PROTOS:.proto=.pb-c.c) $(PROTOS:.proto=.pb-c.h)
CLEANFILES = $(BUILT_SOURCES)

lib_LTLIBRARIES = libauxprof.la
libauxprof_la_SOURCES =
libauxprof_la_LIBADD = libcore.la
# current:revision:age. A release that adds functions adds 1 to the first and the last, and a node
# to the script. Nothing is ever removed, so the soname stays.
VERSION_SCRIPT = $(srcdir)/src/api/libauxprof.sym
libauxprof_la_LDFLAGS = -version-info 2:0:2 -Wl,--version-script=$(VERSION_SCRIPT) -no-undefined -pthread
EXTRA_libauxprof_la_DEPENDENCIES = $(VERSION_SCRIPT)
include_HEADERS = include/auxprof.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = auxprof.pc

bin_PROGRAMS = auxprof
auxprof_LDADD = libcore.la

dist_bin_SCRIPTS = examples/gcc_upgrade_profile.py
bin_SCRIPTS = auxprof-fleet
CLEANFILES += auxprof-fleet
auxprof-fleet: src/fleet/auxprof_fleet.py
	$(AM_V_GEN)sed '1s|.*|#!$(PYTHON)|; s|^VERSION = .*|VERSION = "$(VERSION)"|' $< >$@ && chmod +x $@

proto/%.pb-c.c proto/%.pb-c.h: proto/%.proto
	$(AM_V_GEN)$(MKDIR_P) proto && $(PROTOC_C) --proto_path=$(srcdir)/proto --c_out=proto $<


dist_man_MANS = docs/auxprof.1 docs/auxprof-fleet.1 docs/libauxprof.3
completiondir = $(datadir)/bash-completion/completions
EXTRA_DIST = $(PROTOS) $(VERSION_SCRIPT) README.md CONTRIBUTING.md docs examples src/cli/auxprof.bash src/fleet tests

install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(completiondir)"
	$(INSTALL_DATA) $(srcdir)/src/cli/auxprof.bash "$(DESTDIR)$(completiondir)/auxprof"

uninstall-local:
	rm -f "$(DESTDIR)$(completiondir)/auxprof"

dist-hook:
	chmod -R u+w $(distdir)
	find $(distdir) \( -name __pycache__ -o -name .deps -o -name .dirstamp \) -prune -exec rm -rf {} +

# The tests that need only pytest. tests/run.sh runs them all.
check-local: auxprof$(EXEEXT)
	AUXPROF=auxprof$(EXEEXT) $(PYTHON) -B -m pytest -q -p no:cacheprovider \
		$(srcdir)/tests/cli/test_command.py $(srcdir)/tests/decode/test_decoding.py

EXAMPLE = $(srcdir)/examples/calls.data --binary $(srcdir)/examples/calls
installcheck-local:
	"$(DESTDIR)$(bindir)/auxprof" convert -f folded $(EXAMPLE) | grep calls_hot
	"$(DESTDIR)$(bindir)/auxprof" report $(EXAMPLE) | grep calls_hot

include tests/fuzz/Makefile.inc
