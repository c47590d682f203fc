#include "base/io/text_lines.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

char *text_lines_next(struct text_lines *lines)
{
	for (int c = 0; c != EOF;) {
		char *line = lines->line;
		size_t length = 0;

		while ((c = getc_unlocked(lines->file)) != EOF && c != '\n' && c != '\r')
			if (length < TEXT_LINE_LIMIT - 1)
				line[length++] = (char)c;
		while (length && (line[length - 1] == ' ' || line[length - 1] == '\t'))
			length--;
		line[length] = 0;
		lines->has_nul = strlen(line) < length;
		/* On any line, since files are joined with cat. */
		if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
			line += strlen(BYTE_ORDER_MARK);
		line += strspn(line, " \t");
		if (*line || lines->has_nul) {
			ungetc(c, lines->file);
			return line;
		}
		lines->breaks += c == '\n';
	}
	return NULL;
}
