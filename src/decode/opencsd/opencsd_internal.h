/* What the files of this folder share. */
#pragma once

#include "decode/packet.h"
#include "window/unit.h"

#include <opencsd/c_api/opencsd_c_api.h>
#include <stdbool.h>

/* decode_tree.c */

struct opencsd_tree {
	const struct trace_unit *unit;
	FnTraceElemIn on_element;
	Fn_MemAcc_CB read_code;
	void *context; /* of those two */

	dcd_tree_handle_t handle;
	bool crashed, out_of_memory; /* either means that the tree is not to be started again */
};

/* Replaces the decoder with a fresh one. False if OpenCSD rejects the unit. */
bool opencsd_tree_start(struct opencsd_tree *tree);
/* Decodes bytes [from, to). False if OpenCSD, or `on_element`, gives up before their end. */
bool opencsd_tree_feed(struct opencsd_tree *tree, const uint8_t *bytes, size_t from, size_t to);
/* Brings out the elements that are still held back. */
void opencsd_tree_drain(struct opencsd_tree *tree);
void opencsd_tree_free(struct opencsd_tree *tree);

/* guard.c */

/* False if the function crashed. Whatever it was working on must then be left alone for good. */
bool guard_call(void (*function)(void *argument), void *argument);
/*
 * Around our own code that the function calls back: it takes locks, and its crashes are bugs.
 * They keep the function's errno.
 */
void guard_suspend(void);
void guard_resume(void);

/* precheck.c */

struct precheck {
	const struct trace_unit *unit;
	struct packet_parser parser;
	size_t at;
	bool has_trace_info, in_exception;
	uint64_t depth;	    /* of speculation, or less */
	uint64_t unseen;    /* the part of it from before the first sync point */
	uint64_t others;    /* a bit for each element, newest first: it is not an atom */
	uint64_t addressed; /* the same: an address came after it */
	uint64_t buried;    /* and then another packet that OpenCSD holds */
};

/* `at` is a sync point. */
void precheck_start(struct precheck *precheck, const struct trace_unit *unit, size_t at);
/* Goes on to `to`. Returns it, or else where a packet begins that OpenCSD must not see. */
size_t precheck_until(struct precheck *precheck, const uint8_t *bytes, size_t size, size_t to);
