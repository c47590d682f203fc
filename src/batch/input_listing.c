/* --list-inputs: what a program needs to share a conversion out among several. */
#include "batch/input_paths.h"

#include "pipeline/feed/members.h"

#include <inttypes.h>

static bool offer_bytes(struct members *members, struct ledger *ledger, struct error *error)
{
	struct source *source = &members->source;
	struct hasher hasher = { 0 };
	struct reader rest = { .left = 1 };
	bool offered = hasher_init(&hasher, error) && source_hash(source, &hasher, error);

	while (offered && source->stream && rest.left)
		offered = source_next(source, source->size, &rest, error);
	offered =
		offered && members_hash_parts(members, &hasher, error) &&
		ledger_offer(ledger, &(struct recording_id){ .bytes = hasher_fingerprint(&hasher) },
			     error);
	hasher_free(&hasher);
	return offered;
}

static void offer_members(const char *path, struct ledger *ledger, struct error *error)
{
	struct members members = { 0 };

	members_open(&members, path, (struct wait_check){ 0 });
	for (; members.has_next && error->kind == ERROR_NONE; members_advance(&members)) {
		struct error *cause = &members.error;

		if (cause->kind == ERROR_NONE &&
		    !(members.is_counts_file &&
		      counts_file_offer(&members.source, ledger, cause)) &&
		    cause->kind == ERROR_NONE)
			offer_bytes(&members, ledger, cause);
		if (cause->kind != ERROR_NONE && cause->kind != ERROR_INPUT)
			*error = *cause;
		*cause = (struct error){ 0 };
		source_close(&members.source);
	}
	members_close(&members);
}

static bool add_recordings(struct outfile *file, const char *path, struct error *error)
{
	struct text *text = outfile_text(file);
	struct ledger ledger = { 0 };
	const struct holding *list;

	if (ledger_begin(&ledger, path, error)) {
		offer_members(path, &ledger, error);
		ledger_accept(&ledger);
	}
	for (size_t i = 0, count = ledger_list(&ledger, &list); i < count && outfile_drain(file);
	     i++) {
		text_printf(text, "%s%016" PRIx64 "%016" PRIx64, i ? " " : "",
			    list[i].id.bytes.beginning, list[i].id.bytes.content);
		if (list[i].id.selection)
			text_printf(text, "/%" PRIx64, list[i].id.selection);
	}
	text_add(text, "\t");
	ledger_free(&ledger);
	return error->kind == ERROR_NONE;
}

bool paths_list(const struct paths *paths, enum input_listing listing, struct error *error)
{
	struct outfile *file = outfile_open("-", OUTFILE_VERBATIM, error);
	bool listed = file != NULL;

	for (size_t i = 0; listed && i < paths->list.count; i++) {
		const char *path = paths->list.items[i];

		listed = listing == LIST_PATHS || add_recordings(file, path, error);
		text_add_bytes(outfile_text(file), path, strlen(path) + 1);
		listed = listed && outfile_drain(file);
	}
	listed = listed && outfile_commit(file);
	outfile_close(file);
	return listed;
}
