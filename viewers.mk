libcore_la_SOURCES += \
	src/image/code.c \
	src/image/debug_file.c \
	src/image/debuginfod.c \
	src/image/elf_symbols.c \
	src/image/file.c \
	src/image/file.h \
	src/image/image.h \
	src/image/internal.h \
	src/image/kernel.c \
	src/image/kernel.h \
	src/image/lines.c \
	src/image/listing.c \
	src/image/listing.h \
	src/image/load.c \
	src/image/lookup.c \
	src/image/lookup.h \
	src/image/module.c \
	src/image/module.h \
	src/image/plt.c \
	src/image/selection.c \
	src/image/set.c \
	src/image/spans.c \
	src/image/spans.h \
	src/image/symbol_list.h \
	src/image/symbols.c \
	src/image/symbols.h \
	src/image/tree.c \
	src/output/chrome.c \
	src/output/chrome_events.c \
	src/output/chrome_events.h \
	src/output/folded.c \
	src/output/pprof.c \
	src/output/pprof_tables.c \
	src/output/pprof_tables.h \
	src/output/timeline.c \
	src/output/timeline.h \
	src/output/timeline_clock.c \
	src/output/timeline_clock.h

nodist_libcore_la_SOURCES += proto/profile.pb-c.c proto/profile.pb-c.h
BUILT_SOURCES += proto/profile.pb-c.c proto/profile.pb-c.h
EXTRA_DIST += proto/profile.proto
