#include "base/notes.h"

#include "base/text.h"

void notes_add(struct notes *notes, enum note_level level, const char *code, const char *format,
	       ...)
{
	struct text raw = { 0 }, safe = { 0 };
	va_list arguments;
	bool repeated = false;

	va_start(arguments, format);
	text_vprintf(&raw, format, arguments);
	va_end(arguments);
	text_add_name(&safe, text_string(&raw), "");
	text_string(&safe);
	array_each(note, &notes->list)
		repeated |= strcmp(note->message, text_string(&safe)) == 0;
	if (repeated) {
		text_free(&safe);
	} else if (raw.failed || safe.failed ||
		   !array_push(&notes->list, (struct note){ level, code, safe.items })) {
		notes->failed = true;
		text_free(&safe);
	}
	text_free(&raw);
}

void notes_free(struct notes *notes)
{
	array_each(note, &notes->list)
		free(note->message);
	array_free(&notes->list);
}
