#include "base/notes.h"

#include "base/text.h"

void notes_add(struct notes *notes, enum note_level level, const char *code, const char *format,
	       ...)
{
	struct text raw = { 0 }, safe = { 0 };
	size_t known = names_count(&notes->messages);
	va_list arguments;
	const char *message;

	va_start(arguments, format);
	text_vprintf(&raw, format, arguments);
	va_end(arguments);
	text_add_name(&safe, text_string(&raw), "");
	message = names_intern(&notes->messages, text_string(&safe));
	notes->failed |= !message || raw.failed || safe.failed;
	if (message && !raw.failed && !safe.failed && names_count(&notes->messages) > known)
		notes->failed |= !array_push(&notes->list, (struct note){ level, code, message });
	text_free(&safe);
	text_free(&raw);
}

void notes_free(struct notes *notes)
{
	names_free(&notes->messages);
	array_free(&notes->list);
}
