libcore_la_SOURCES += \
	src/output/advice.c \
	src/output/advice.h \
	src/output/autofdo.c \
	src/output/binary_files.c \
	src/output/binary_files.h \
	src/output/bolt.c \
	src/output/count_lines.c \
	src/output/count_lines.h \
	src/output/counts.c \
	src/output/jsonl.c \
	src/output/llvm.c \
	src/output/perfdata.c \
	src/output/perfdata_header.c \
	src/output/perfdata_header.h \
	src/output/perfscript.c \
	src/output/spool.c \
	src/output/spool.h \
	src/profile/counts_file.c \
	src/profile/counts_message.c \
	src/profile/counts_message.h
nodist_libcore_la_SOURCES += proto/counts.pb-c.c proto/counts.pb-c.h
BUILT_SOURCES += proto/counts.pb-c.c proto/counts.pb-c.h
EXTRA_DIST += proto/counts.proto
