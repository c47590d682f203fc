/* What a conversion has to tell its user, collected for the closing summary. Not thread-safe. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "base/names.h"

enum note_level {
	NOTE_HINT = AUXPROF_NOTE_HINT,
	NOTE_WARNING = AUXPROF_NOTE_WARNING,
	NOTE_LOSS = AUXPROF_NOTE_LOSS,
};

struct note {
	enum note_level level;
	const char *code;    /* a stable identifier for scripts, such as "missing-binary" */
	const char *message; /* one line of valid text */
};

/* A zeroed one is empty. */
struct notes {
	ARRAY(struct note) list;
	struct names messages;
	bool failed; /* a note was lost for lack of memory */
};

/* Names may be passed as they are: the message is made safe. A repeated message is dropped. */
void notes_add(struct notes *notes, enum note_level level, const char *code, const char *format,
	       ...) PRINTF_LIKE(4);
void notes_free(struct notes *notes);
