/* Parses standard input with cJSON, and prints it again. */
#include <cJSON.h>
#include <stdio.h>

static char text[1 << 24];

int main(void)
{
	cJSON *tree = cJSON_ParseWithLength(text, fread(text, 1, sizeof(text), stdin));

	if (!tree)
		return 1;
	puts(cJSON_Print(tree));
	cJSON_Delete(tree);
}
