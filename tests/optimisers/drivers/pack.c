/* Compresses standard input with both of LZ4's compressors, and checks the way back. */
#include <lz4.h>
#include <lz4hc.h>
#include <stdio.h>
#include <string.h>

static char text[1 << 20], packed[2 << 20], unpacked[1 << 20];

int main(void)
{
	int size = (int)fread(text, 1, sizeof(text), stdin);

	for (int level = 0; level <= 9; level += 3) {
		int length = level ? LZ4_compress_HC(text, packed, size, sizeof(packed), level)
				   : LZ4_compress_default(text, packed, size, sizeof(packed));

		if (LZ4_decompress_safe(packed, unpacked, length, sizeof(unpacked)) != size ||
		    memcmp(text, unpacked, (size_t)size) != 0)
			return 1;
		printf("%d\n", length);
	}
}
