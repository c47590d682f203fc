// Parses standard input with TinyXML-2, and prints it again.
#include <cstdio>
#include <tinyxml2.h>

static char text[1 << 24];

int main()
{
	tinyxml2::XMLDocument document;
	tinyxml2::XMLPrinter printer;

	if (document.Parse(text, std::fread(text, 1, sizeof(text), stdin)))
		return 1;
	document.Print(&printer);
	std::puts(printer.CStr());
}
