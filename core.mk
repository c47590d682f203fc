libcore_la_SOURCES += \
	src/base/array.c \
	src/base/error.c \
	src/base/names.c \
	src/base/notes.c \
	src/base/outfile.c \
	src/base/table.c \
	src/base/text.c \
	src/profile/counts.c \
	src/profile/profile.c \
	src/profile/stacks.c \
	src/profile/weight.c
