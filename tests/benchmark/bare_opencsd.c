/*
 * The benchmark's peer: the least that an OpenCSD client can do with a recording. It loads the
 * binaries into memory, decodes every window and prints how many branches were taken.
 * It reads only the recorder's files of one process, and trusts them.
 */
#include <opencsd/c_api/opencsd_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	SAMPLE = 9,
	MMAP2 = 10,
	AUXTRACE_INFO = 70,
	AUXTRACE = 71,
	WINDOW = 8192,
	MAX_FILES = 64
};

static uint64_t word(const uint8_t *bytes, size_t index)
{
	uint64_t value;

	memcpy(&value, bytes + 8 * index, 8);
	return value;
}

static uint8_t *load(const char *folder, const char *name, size_t *size)
{
	char path[4096];
	uint8_t *bytes;
	FILE *file;

	snprintf(path, sizeof(path), "%s%s", folder, name);
	file = fopen(path, "rb");
	if (!file || fseek(file, 0, SEEK_END) != 0) {
		perror(path);
		exit(1);
	}
	*size = (size_t)ftell(file);
	bytes = malloc(*size);
	rewind(file);
	if (!bytes || fread(bytes, 1, *size, file) != *size)
		exit(1);
	fclose(file);
	return bytes;
}

static ocsd_datapath_resp_t count(const void *context, const ocsd_trc_index_t index,
				  const uint8_t id, const ocsd_generic_trace_elem *element)
{
	(void)index;
	(void)id;
	*(uint64_t *)context += element->elem_type == OCSD_GEN_TRC_ELEM_INSTR_RANGE &&
				element->last_instr_exec &&
				(element->last_i_type == OCSD_INSTR_BR ||
				 element->last_i_type == OCSD_INSTR_BR_INDIRECT);
	return OCSD_RESP_CONT;
}

static void add_unit(dcd_tree_handle_t tree, const uint8_t *record, uint64_t *branches)
{
	ocsd_ete_cfg unit = {
		.reg_configr = (uint32_t)word(record, 8),
		.reg_traceidr = (uint32_t)word(record, 9),
		.reg_idr0 = (uint32_t)word(record, 10),
		.reg_idr1 = (uint32_t)word(record, 11),
		.reg_idr2 = (uint32_t)word(record, 12),
		.reg_devarch = (uint32_t)word(record, 15),
		.arch_ver = ARCH_AA64,
		.core_prof = profile_CortexA,
	};
	unsigned char id;

	ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETE, OCSD_CREATE_FLG_FULL_DECODER, &unit,
			       &id);
	ocsd_dt_set_gen_elem_outfn(tree, count, branches);
}

static void decode(dcd_tree_handle_t tree, const uint8_t *bytes, uint64_t size)
{
	uint32_t used;

	ocsd_dt_process_data(tree, OCSD_OP_RESET, 0, 0, NULL, NULL);
	ocsd_dt_process_data(tree, OCSD_OP_DATA, 0, (uint32_t)size, bytes, &used);
	ocsd_dt_process_data(tree, OCSD_OP_EOT, 0, 0, NULL, NULL);
}

int main(int argc, char **argv)
{
	uint8_t *files[MAX_FILES + 1];
	size_t file_count = 1, size;
	dcd_tree_handle_t tree;
	uint64_t branches = 0;

	if (argc != 3) {
		fputs("usage: bare_opencsd RECORDING SYMFS\n", stderr);
		return 2;
	}
	tree = ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);
	files[0] = load("", argv[1], &size);
	for (const uint8_t *at = files[0] + word(files[0], 5), *end = at + word(files[0], 6);
	     at < end;) {
		const uint8_t *record = at;
		uint32_t type = (uint32_t)word(record, 0);

		at += word(record, 0) >> 48;
		if (type == AUXTRACE_INFO) {
			add_unit(tree, record, &branches);
		} else if (type == MMAP2 && file_count <= MAX_FILES) {
			uint64_t length = word(record, 3), offset = word(record, 4);

			files[file_count] = load(argv[2], (const char *)record + 72, &size);
			ocsd_dt_add_buffer_mem_acc(
				tree, word(record, 2), OCSD_MEM_SPACE_ANY,
				files[file_count++] + offset,
				(uint32_t)(length < size - offset ? length : size - offset));
		} else if (type == SAMPLE && at - record > WINDOW) {
			decode(tree, at - WINDOW, WINDOW);
		} else if (type == AUXTRACE) {
			decode(tree, at, word(record, 1));
			at += word(record, 1);
		}
	}
	ocsd_destroy_dcd_tree(tree);
	while (file_count)
		free(files[--file_count]);
	printf("%llu\n", (unsigned long long)branches);
	return 0;
}
