/* The sections and symbols by which perf knows a vmlinux. TEXT is defined on the command line. */
ENTRY(vectors)

SECTIONS {
	.text TEXT : {
		_text = .;
		_stext = .;
		*(.text .text.*)
		. = ALIGN(4096);
		_etext = .;
	}
	.notes : { *(.note.gnu.build-id) }
	.bss ALIGN(4096) : { *(.bss) }
	/DISCARD/ : { *(.eh_frame) }
}
