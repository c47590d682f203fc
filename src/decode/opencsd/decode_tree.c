/* An OpenCSD decode tree for one trace unit. Every call into it passes the guard. */
#include "decode/opencsd/opencsd_internal.h"

#include "image/elf_file.h"

#include <errno.h>
#include <pthread.h>

/* OpenCSD's cache reads out of bounds when an instruction's end wraps around to 0. */
#define LAST_ADDRESS (UINT64_MAX - 4096)

/* Making and destroying a tree changes OpenCSD's globals, and it has no locks of its own. */
static pthread_mutex_t tree_lock = PTHREAD_MUTEX_INITIALIZER;

/* The arguments and the result of a guarded call. */
struct guarded_call {
	struct opencsd_tree *tree;
	ocsd_datapath_op_t operation;
	const uint8_t *bytes;
	size_t from, to;
	bool succeeded;
};

static ocsd_err_t create_decoder(dcd_tree_handle_t tree, const struct trace_unit *unit,
				 unsigned char *id)
{
	enum {
		TRACE_ID = 0x10,
		/* Unless it halts, OpenCSD resets itself at a fault and goes on with freed state.
		 */
		FLAGS = OCSD_CREATE_FLG_FULL_DECODER | OCSD_OPFLG_PKTDEC_ERROR_BAD_PKTS |
			OCSD_OPFLG_PKTDEC_HALT_BAD_PKTS
	};
	ocsd_ete_cfg ete = { .reg_idr0 = unit->idr0,
			     .reg_idr1 = unit->idr1,
			     .reg_idr2 = unit->idr2,
			     .reg_idr8 = unit->idr8,
			     .reg_devarch = unit->devarch,
			     .reg_configr = unit->config,
			     .reg_traceidr = TRACE_ID,
			     .arch_ver = ARCH_AA64,
			     .core_prof = profile_CortexA };
	ocsd_etmv4_cfg etm4 = { .reg_idr0 = unit->idr0,
				.reg_idr1 = unit->idr1,
				.reg_idr2 = unit->idr2,
				.reg_idr8 = unit->idr8,
				.reg_configr = unit->config,
				.reg_traceidr = TRACE_ID,
				.arch_ver = ARCH_AA64,
				.core_prof = profile_CortexA };
	ocsd_etmv3_cfg etm3 = { .reg_idr = unit->idr1,
				.reg_ctrl = unit->config,
				.reg_ccer = unit->idr0,
				.reg_trc_id = TRACE_ID,
				.arch_ver = ARCH_V7,
				.core_prof = profile_CortexA };
	ocsd_ptm_cfg ptm = { .reg_idr = unit->idr1,
			     .reg_ctrl = unit->config,
			     .reg_ccer = unit->idr0,
			     .reg_trc_id = TRACE_ID,
			     .arch_ver = ARCH_V7,
			     .core_prof = profile_CortexA };

	switch (unit->protocol) {
	case PROTOCOL_ETE:
		return ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETE,
					      FLAGS | ETE_OPFLG_PKTDEC_SRCADDR_N_ATOMS, &ete, id);
	case PROTOCOL_ETMV4:
		return ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETMV4I, FLAGS, &etm4, id);
	case PROTOCOL_ETMV3:
		return ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETMV3, FLAGS, &etm3, id);
	default:
		return ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_PTM, FLAGS, &ptm, id);
	}
}

/* The default logger is shared, and records nothing at this level. Needs `tree_lock`. */
static void silence_logger(void)
{
	static bool is_silent;

	if (!is_silent)
		ocsd_def_errlog_init(OCSD_ERR_SEV_NONE, 0);
	is_silent = true;
}

/* OpenCSD reports a failed allocation as bad trace, skips it or crashes, so only errno tells. */
static bool run(void (*function)(void *call), struct guarded_call call)
{
	struct opencsd_tree *tree = call.tree;

	if (tree->crashed)
		return false;
	errno = 0;
	tree->crashed = !guard_call(function, &call);
	tree->out_of_memory |= allocation_failed(0);
	return call.succeeded;
}

static void destroy(void *argument)
{
	struct guarded_call *call = argument;

	ocsd_destroy_dcd_tree(call->tree->handle);
	call->succeeded = true;
}

/* OpenCSD 1.3.3 never frees the 32 bytes in which it keeps `on_element`. */
static void create(void *argument)
{
	struct guarded_call *call = argument;
	struct opencsd_tree *tree = call->tree;
	unsigned char id;

	tree->handle = ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);
	call->succeeded =
		tree->handle != C_API_INVALID_TREE_HANDLE &&
		create_decoder(tree->handle, tree->unit, &id) == OCSD_OK &&
		ocsd_dt_set_gen_elem_outfn(tree->handle, tree->on_element, tree->context) ==
			OCSD_OK &&
		ocsd_dt_add_callback_mem_acc(tree->handle, 0, LAST_ADDRESS, OCSD_MEM_SPACE_ANY,
					     tree->read_code, tree->context) == OCSD_OK;
}

static void process(void *argument)
{
	struct guarded_call *call = argument;
	uint32_t used;

	do {
		used = 0;
		if (!OCSD_DATA_RESP_IS_CONT(ocsd_dt_process_data(
			    call->tree->handle, call->operation, (ocsd_trc_index_t)call->from,
			    (uint32_t)(call->to - call->from),
			    call->bytes ? call->bytes + call->from : NULL, &used)))
			return;
		call->from += used;
	} while (used && call->from < call->to);
	call->succeeded = call->from >= call->to;
}

void opencsd_tree_free(struct opencsd_tree *tree)
{
	if (tree->handle == C_API_INVALID_TREE_HANDLE)
		return;
	pthread_mutex_lock(&tree_lock);
	run(destroy, (struct guarded_call){ .tree = tree });
	pthread_mutex_unlock(&tree_lock);
	tree->handle = C_API_INVALID_TREE_HANDLE;
}

/* A reset keeps OpenCSD's cache of code and other stale state, so each start has a new tree. */
bool opencsd_tree_start(struct opencsd_tree *tree)
{
	bool made;

	opencsd_tree_free(tree);
	pthread_mutex_lock(&tree_lock);
	silence_logger();
	made = run(create, (struct guarded_call){ .tree = tree });
	pthread_mutex_unlock(&tree_lock);
	return made;
}

bool opencsd_tree_feed(struct opencsd_tree *tree, const uint8_t *bytes, size_t from, size_t to)
{
	return run(process, (struct guarded_call){ tree, OCSD_OP_DATA, bytes, from, to, false });
}

void opencsd_tree_drain(struct opencsd_tree *tree)
{
	run(process, (struct guarded_call){ .tree = tree, .operation = OCSD_OP_EOT });
}
