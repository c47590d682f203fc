#include "summary/diagnosis.h"

#include "symbol/symbols.h"

#include "decode/opencsd/opencsd.h"
#include "output/writer.h"

#include <inttypes.h>

/* Past this share of the trace, a binary that disagrees with it is not just hit by damage. */
enum {
	WRONG_BINARY_PERCENT = 20
};

/* A binary that is not at hand, and what that has cost. */
struct lacking {
	struct image *image;
	const struct loss_total *loss; /* NULL if it had no trace */
	uint64_t samples;
	double share;
};

struct diagnosis {
	struct summary *summary;
	const struct stats *totals;
	struct notes *notes;
	struct images *images;
	uint64_t decodable_bytes; /* from each window's first sync point on */
	ARRAY(struct lacking) lacking;
};

#define SHARE_SIZE 96

static const char *share(char text[SHARE_SIZE], uint64_t part, uint64_t whole, const char *what)
{
	double percent = whole ? 100.0 * (double)MIN(part, whole) / (double)whole : 0;
	uint64_t tenths = (uint64_t)(percent * 10 + 0.5);

	snprintf(text, SHARE_SIZE, "%" PRIu64 " of %" PRIu64 " %s (%s%" PRIu64 ".%" PRIu64 "%%)",
		 part, whole, what, part && !tenths ? "under " : "", tenths / 10,
		 part && !tenths ? 1 : tenths % 10);
	return text;
}

#define SHARE(part, whole, what) share((char[SHARE_SIZE]){ 0 }, part, whole, what)
#define TRACE_SHARE(diagnosis, bytes) SHARE(bytes, (diagnosis)->decodable_bytes, "trace bytes")

/* Of trace, of branch lists, or of both. */
static const char *loss_share(char text[2 * SHARE_SIZE + 8], const struct diagnosis *diagnosis,
			      const struct loss_total *loss)
{
	uint64_t listed = loss->listed_branches;

	snprintf(text, 2 * SHARE_SIZE + 8, "%s%s%s",
		 loss->windows || !listed ? TRACE_SHARE(diagnosis, loss->bytes) : "",
		 loss->windows && listed ? " and " : "",
		 listed ? SHARE(listed, diagnosis->totals->listed_branches, "listed branches")
			: "");
	return text;
}

#define LOSS_SHARE(diagnosis, loss) loss_share((char[2 *SHARE_SIZE + 8]){ 0 }, diagnosis, loss)

static void explain_missing(const struct diagnosis *diagnosis, struct image *image,
			    const char *cost)
{
	struct image_status status = image_status(image);
	struct build_id id = image_build_id(image);
	char id_text[BUILD_ID_TEXT];
	const char *name = image_name(image),
		   *shown_id = id.size ? build_id_format(&id, id_text) : "not recorded";

	if (status.state == IMAGE_FOUND)
		notes_add(diagnosis->notes, NOTE_LOSS, "no-code",
			  "%s ran at addresses where %s has no code: %s; check that it is the "
			  "binary that was recorded",
			  name, status.path, cost);
	else if (status.state == IMAGE_ANONYMOUS)
		notes_add(diagnosis->notes, NOTE_LOSS, "anonymous-code",
			  "%s is code with no file, as from a JIT: %s; supply it with %s", name,
			  cost, status.cure);
	else if (image_code_hash(image) == CODE_OF_NAMESAKE)
		notes_add(diagnosis->notes, NOTE_LOSS, "same-path",
			  "one of the files that were mapped as %s is not the build at hand: %s; "
			  "record with --buildid-mmap",
			  name, cost);
	else if (status.state == IMAGE_STAND_IN)
		notes_add(diagnosis->notes, NOTE_LOSS, "replaced-binary",
			  "%s is not the file that was mapped there, or has been written to since, "
			  "and the recording has no build ID for it: %s; supply the build that ran "
			  "with %s",
			  name, cost, status.cure);
	else if (status.state == IMAGE_MISSING)
		notes_add(diagnosis->notes, NOTE_LOSS, "missing-binary",
			  "missing binary %s (build ID %s): %s; supply it with %s", name, shown_id,
			  cost, status.cure);
	else
		notes_add(diagnosis->notes, NOTE_LOSS,
			  status.state == IMAGE_WRONG_BUILD ? "wrong-build-id" : "unusable-binary",
			  "%s %s (build ID %s): %s was not used: %s; %s; supply it with %s",
			  status.state == IMAGE_WRONG_BUILD ? "wrong build ID for"
							    : "unusable binary for",
			  name, shown_id, status.path, status.reason, cost, status.cure);
}

static void add_lacking(struct diagnosis *diagnosis, struct image *image,
			const struct loss_total *loss)
{
	uint64_t samples = summary_image_use(diagnosis->summary, image_id(image)).samples;
	double share = loss ? (double)loss->bytes / (double)MAX(diagnosis->decodable_bytes, 1)
			    : (double)samples / (double)MAX(diagnosis->totals->samples, 1);

	if (loss && loss->listed_branches)
		share += (double)loss->listed_branches /
			 (double)MAX(diagnosis->totals->listed_branches, 1);
	diagnosis->notes->failed |=
		!array_push(&diagnosis->lacking, (struct lacking){ image, loss, samples, share });
}

static int costliest_first(const void *left, const void *right)
{
	const struct lacking *a = left, *b = right;

	return a->share != b->share ? ORDER(b->share, a->share) : image_compare(a->image, b->image);
}

static void explain_lacking(struct diagnosis *diagnosis)
{
	const struct stats *totals = diagnosis->totals;
	size_t count = diagnosis->lacking.count,
	       named = count > NOTES_SHOWN_PER_CODE ? NOTES_SHOWN_PER_CODE - 1 : count;
	struct loss_total rest = { 0 };
	uint64_t samples = 0;
	char cost[4 * SHARE_SIZE];
	bool has_trace;

	array_sort(&diagnosis->lacking, costliest_first);
	for (size_t i = 0; i < count; i++) {
		const struct lacking *own = &diagnosis->lacking.items[i];

		if (i >= named) {
			rest.bytes += own->loss ? own->loss->bytes : 0;
			rest.listed_branches += own->loss ? own->loss->listed_branches : 0;
			samples += own->samples;
			continue;
		}
		if (own->loss && own->loss->listed_branches)
			snprintf(cost, sizeof(cost), "%s are not decoded",
				 LOSS_SHARE(diagnosis, own->loss));
		else if (own->loss)
			snprintf(cost, sizeof(cost), "%s in %s are not decoded",
				 TRACE_SHARE(diagnosis, own->loss->bytes),
				 SHARE(own->loss->windows, totals->windows, "windows"));
		else if (!own->samples)
			snprintf(cost, sizeof(cost), "its code in a counts file has no names");
		else
			snprintf(cost, sizeof(cost), "it has %s",
				 SHARE(own->samples, totals->samples, "samples"));
		explain_missing(diagnosis, own->image, cost);
	}
	rest.windows = rest.bytes > 0;
	has_trace = rest.bytes || rest.listed_branches;
	if (count > named)
		notes_add(diagnosis->notes, NOTE_LOSS, "missing-binary",
			  "%zu more binaries are missing or unusable%s%s%s%s; -v lists them",
			  count - named, has_trace || samples ? ": they have " : "",
			  has_trace ? LOSS_SHARE(diagnosis, &rest) : "",
			  has_trace && samples ? " and " : "",
			  samples ? SHARE(samples, totals->samples, "samples") : "");
	array_free(&diagnosis->lacking);
}

static void explain_disagreement(const struct diagnosis *diagnosis, const struct loss_total *loss,
				 struct image *image)
{
	struct image_status status = image ? image_status(image) : (struct image_status){ 0 };
	const char *cure = "the trace is damaged there, or the code changed while it ran";

	if (status.kernel) {
		notes_add(diagnosis->notes, NOTE_LOSS, "patched-kernel",
			  "%s is not the code that ran, first near %#" PRIx64
			  ": %s are dropped; %s",
			  image_name(image), loss->address, LOSS_SHARE(diagnosis, loss),
			  status.patched
				  ? "a static key was being switched, or the code was changed in a "
				    "way that its file does not list, as by ftrace or a kprobe; "
				    "turn those off, or record with perf record --kcore"
				  : "it changed between then and the copy of kcore; from vmlinux "
				    "alone, static keys are followed as they change");
		return;
	}
	if (loss->listed_branches) {
		notes_add(diagnosis->notes, NOTE_LOSS, "code-disagrees",
			  "the code of %s disagrees with the branches from %#" PRIx64
			  " in %s: %s are dropped; check that it is the binary that was recorded",
			  status.path, loss->address, loss->input, LOSS_SHARE(diagnosis, loss));
		return;
	}
	if (image && !status.verified)
		cure = loss->bytes * 100 >= diagnosis->decodable_bytes * WRONG_BINARY_PERCENT
			       ? "there is no build ID to check, and it is most likely another "
				 "build: supply the one that was recorded with --binary or --symfs"
			       : "there is no build ID to check, so it may be another build; or "
				 "the trace is damaged";
	notes_add(diagnosis->notes, NOTE_LOSS, "code-disagrees",
		  "the code of %s disagrees with the trace in %s, first near %#" PRIx64
		  " in %s at byte %" PRIu64 ": %s are dropped; %s",
		  status.path ? status.path : "a binary",
		  SHARE(loss->windows, diagnosis->totals->windows, "windows"), loss->address,
		  loss->input, loss->position, TRACE_SHARE(diagnosis, loss->bytes), cure);
}

static void explain_loss(struct diagnosis *diagnosis, const struct loss_total *loss)
{
	struct image *image = loss->image ? images_at(diagnosis->images, loss->image) : NULL;
	const char *bytes = LOSS_SHARE(diagnosis, loss),
		   *windows = SHARE(loss->windows, diagnosis->totals->windows, "windows");
	struct notes *notes = diagnosis->notes;

	switch (loss->cause) {
	case LOSS_MISSING_CODE:
		add_lacking(diagnosis, image, loss);
		break;
	case LOSS_UNMAPPED:
		notes_add(notes, NOTE_LOSS, "unmapped-code",
			  "%s ran at addresses that no recorded mapping covers, first %#" PRIx64
			  " in %s; if records were lost, record with a larger -m",
			  bytes, loss->address, loss->input);
		break;
	case LOSS_AMBIGUOUS:
		notes_add(notes, NOTE_LOSS, "ambiguous-code",
			  "%s are dropped because their thread or their binary cannot be told, "
			  "first at %#" PRIx64
			  " in %s; record with -T -e cs_etm/timestamp=1,contextid/u",
			  bytes, loss->address, loss->input);
		break;
	case LOSS_DISAGREEMENT:
		explain_disagreement(diagnosis, loss, image);
		break;
	case LOSS_UNDECIDED:
		notes_add(
			notes, NOTE_LOSS, "undecided-patch",
			"%s are dropped because the trace does not show how %s was patched or "
			"linked, first at %#" PRIx64 " in %s; a few sites never show it, a module "
			"needs the files of all that it calls%s",
			bytes, image_file_name(image, (char[256]){ 0 }), loss->address, loss->input,
			loss->windows ? ", retstack hides more, and perf record --kcore loses none"
				      : "");
		break;
	case LOSS_DAMAGE:
		notes_add(
			notes, NOTE_LOSS, "damaged-trace",
			"the trace is damaged in %s, first in %s, in the record at byte %" PRIu64
			": %s are dropped, from the sync point before each fault to the one after",
			windows, loss->input, loss->position, bytes);
		break;
	case LOSS_OVERFLOW:
		notes_add(notes, NOTE_LOSS, "overflow",
			  "the trace unit overflowed %" PRIu64
			  " times, in %s: what ran meanwhile was not traced; trace less, with an "
			  "address filter or without timestamps and cycle counts",
			  diagnosis->totals->overflows, windows);
		break;
	default:
		if (image && loss->listed_branches) {
			notes_add(notes, NOTE_LOSS, "unsupported-trace",
				  "%s are dropped because %s is not A64 code there, first at "
				  "%#" PRIx64
				  " in %s; convert the recording instead of its branch list",
				  bytes, image_short_name(image), loss->address, loss->input);
			break;
		}
		notes_add(notes, NOTE_LOSS, "unsupported-trace",
			  "%s in %s are dropped because OpenCSD %s cannot decode them; build "
			  "auxprof with a newer OpenCSD",
			  bytes, windows, opencsd_version());
	}
}

static void explain_binaries(struct diagnosis *diagnosis)
{
	const struct summary *summary = diagnosis->summary;
	uint64_t traced = 0, unverified = 0;
	const char *example = NULL;

	for (uint32_t id = 1; id < summary->images.count; id++) {
		struct image_use use = summary->images.items[id];
		struct image *image = images_at(diagnosis->images, id);
		struct image_status status = use.samples || use.traced || use.stored
						     ? image_status(image)
						     : (struct image_status){ 0 };

		traced += use.traced;
		if (status.other_build && status.state == IMAGE_FOUND)
			notes_add(
				diagnosis->notes, NOTE_WARNING, "wrong-build-id",
				"--binary names another build of %s: the recording has build ID %s",
				image_name(image),
				build_id_format(&(struct build_id[]){ image_build_id(image) }[0],
						(char[BUILD_ID_TEXT]){ 0 }));
		if (use.traced && !status.verified && !status.kernel && !unverified++)
			example = status.path;
		if (use.traced && status.patched && !image_has_patches(image) &&
		    !table_find(&summary->losses,
				&(struct loss_total){ .cause = LOSS_DISAGREEMENT, .image = id }))
			notes_add(diagnosis->notes, NOTE_HINT, "unpatched-kernel",
				  "%s lists no places that a running kernel patches, so it is "
				  "decoded as it is; perf record --kcore keeps the code that ran",
				  status.path);
		if (use.stored_undecoded && image_selected(image) && !image_is_anonymous(image))
			notes_add(diagnosis->notes, NOTE_LOSS, "incomplete-counts",
				  "a counts file lacks trace that ran in %s, whose code was not at "
				  "hand when it was made; make it anew from its recordings",
				  image_name(image));
		if (!(use.samples || (use.stored && image_selected(image))) ||
		    status.state == IMAGE_FOUND || status.named || stored_symbols_exist(image) ||
		    (use.samples && image_code_hash(image) == CODE_OF_NAMESAKE) ||
		    table_find(&summary->losses,
			       &(struct loss_total){ .cause = LOSS_MISSING_CODE, .image = id }))
			continue;
		add_lacking(diagnosis, image, NULL);
	}
	explain_lacking(diagnosis);
	if (unverified)
		notes_add(diagnosis->notes, NOTE_WARNING, "unverified-binary",
			  "%s are unverified, such as %s: the recording has no build ID for them; "
			  "record with --buildid-mmap or --buildid-all",
			  SHARE(unverified, traced, "traced binaries"), example);
}

static void explain_recording(const struct diagnosis *diagnosis, const struct settings *settings)
{
	const struct stats *totals = diagnosis->totals;
	uint64_t lost = totals->records_lost + totals->samples_lost,
		 all_bytes = totals->trace_bytes + totals->spe_bytes;
	struct notes *notes = diagnosis->notes;

	if (totals->windows_unsynced)
		notes_add(notes, NOTE_LOSS, "no-sync-point",
			  "%s hold no sync point, so they cannot be decoded; Linux asks for one "
			  "every 4096 bytes, so a sample's window or a snapshot needs 8192 or more",
			  SHARE(totals->windows_unsynced, totals->windows, "windows"));
	if (totals->windows_doubtful)
		notes_add(notes, NOTE_LOSS, "old-opencsd",
			  "%s went to OpenCSD %s, and parts are dropped: the trace %s; "
			  "build auxprof with OpenCSD 1.8 or later",
			  SHARE(totals->windows_doubtful, totals->windows, "windows"),
			  opencsd_version(), diagnosis->summary->opencsd_bug);
	if (diagnosis->summary->windows_over_work_limit)
		notes_add(notes, NOTE_LOSS, "work-limit",
			  "%s sent OpenCSD through more code than the limit of 256 KiB a byte, and "
			  "count as damaged; check that the binaries are those that ran",
			  SHARE(diagnosis->summary->windows_over_work_limit, totals->windows,
				"windows"));
	if (settings->decoder == DECODER_VERIFY &&
	    totals->windows_verified < totals->windows_native)
		notes_add(notes, NOTE_LOSS, "unverified-windows",
			  "%s were not compared, because one of the decoders rejects them; "
			  "--decoder opencsd shows its reason",
			  SHARE(totals->windows_native - totals->windows_verified,
				totals->windows_native, "windows"));
	if (lost)
		notes_add(
			notes, NOTE_LOSS, "lost-records",
			"%s were lost while recording; record with a larger -m or a longer period",
			SHARE(lost, lost + totals->records, "records"));
	if (totals->records_damaged > 1)
		notes_add(notes, NOTE_LOSS, "damaged-record", "%s are damaged and were skipped",
			  SHARE(totals->records_damaged, totals->records_damaged + totals->records,
				"records"));
	if (totals->buffers_truncated)
		notes_add(notes, NOTE_LOSS, "truncated-buffer",
			  "the trace buffer was full %" PRIu64
			  " times, and what ran until perf emptied it was not traced; record with "
			  "a larger one, such as -m ,64M",
			  totals->buffers_truncated);
	if (totals->bytes_not_in_file)
		notes_add(notes, NOTE_LOSS, "missing-trace",
			  "%s that AUX records announce are not in the file",
			  SHARE(totals->bytes_not_in_file, totals->bytes_not_in_file + all_bytes,
				"trace bytes"));
	if (totals->bytes_no_unit)
		notes_add(notes, NOTE_LOSS, "no-trace-unit",
			  "%s come from a CPU or trace ID whose registers are not in the "
			  "recording, and are not decoded",
			  SHARE(totals->bytes_no_unit, totals->bytes_no_unit + all_bytes,
				"trace bytes"));
	if (diagnosis->summary->has_untimed_pauses)
		notes_add(notes, NOTE_LOSS, "untimed-bursts",
			  "the samples have no history, since their bursts of trace have no "
			  "timestamps on the clock of the records; counts need none; record with "
			  "-T -e cs_etm/timestamp=1/u, on a core whose timestamps are virtual");
	if (diagnosis->summary->has_untimed_samples)
		notes_add(notes, NOTE_WARNING, "untimed-samples",
			  "the samples have no history, since the trace beside them has no "
			  "timestamps on the clock of the records; record with -T -e "
			  "cs_etm/timestamp=1/u, on a core whose timestamps are virtual");
	if (totals->bytes_unclaimed)
		notes_add(notes, NOTE_WARNING, "unclaimed-trace",
			  "%s belong to no AUX record, trace ID or pause sample, and are not used",
			  SHARE(totals->bytes_unclaimed, totals->bytes_unclaimed + all_bytes,
				"trace bytes"));
	if (totals->spe_records_damaged)
		notes_add(notes, NOTE_LOSS, "damaged-trace", "%s are damaged and were skipped",
			  SHARE(totals->spe_records_damaged, totals->spe_records, "SPE records"));
	if (totals->samples_late)
		notes_add(notes, NOTE_WARNING, "late-samples",
			  "%s came too late in their file to be sorted by time; they are kept",
			  SHARE(totals->samples_late, totals->samples + totals->samples_filtered,
				"samples"));
	if (totals->samples_made && !settings->itrace.interval)
		notes_add(notes, NOTE_HINT, "default-interval",
			  "this format holds samples, so they were made from the full trace; "
			  "--itrace=iN sets their interval");
}

void summary_diagnose(struct summary *summary, const struct settings *settings,
		      struct images *images)
{
	const struct stats *totals = &summary->totals;
	struct diagnosis diagnosis = { summary,
				       totals,
				       &summary->notes,
				       images,
				       totals->trace_bytes - totals->bytes_padding -
					       totals->bytes_before_sync,
				       { 0 } };

	for (size_t i = 0; i < summary->losses.count; i++)
		explain_loss(&diagnosis, table_at(&summary->losses, i));
	explain_binaries(&diagnosis);
	images_warn_of_debug_faults(images, &summary->notes);
	explain_recording(&diagnosis, settings);
	summary_explain_caveats(summary, images);
}

static const char *explain_no_flow(const struct stats *stats, bool has_trace_info)
{
	if (!stats->windows && stats->spe_records)
		return "the SPE records hold no branches; record with -e arm_spe/branch_filter=1/u";
	if (!stats->windows && has_trace_info)
		return "the recording holds no trace, although it has a trace event; check that "
		       "the CPU has a sink, and that any address filter covers code that ran";
	if (!stats->windows)
		return "the recording holds no trace and no branch stacks; record with -e "
		       "cs_etm/autofdo,preset=4,timestamp=0/u, or convert its samples with -f "
		       "pprof";
	if (stats->windows_blank == stats->windows)
		return "every window is blank, so the kernel could take no snapshot of the trace; "
		       "AUX samples need a per-CPU sink (TRBE)";
	if (stats->windows_blank + stats->windows_unsynced == stats->windows)
		return "no window holds a sync point; a sample's window or a snapshot needs 8192 "
		       "bytes or more";
	return "no trace could be decoded, for the reasons above";
}

const char *summary_explain_empty(const struct summary *summary, const struct settings *settings,
				  unsigned needs)
{
	const struct stats *stats = &summary->totals;
	bool has_trace_info = summary->has_trace_info;
	uint64_t instructions = stats->instructions - stats->instructions_filtered;
	bool needs_flow = needs & NEEDS_COUNTS && !(needs & NEEDS_TRACE_STACKS) &&
			  (has_trace_info || !(needs & NEEDS_PLAIN_SAMPLES));

	if (stats->recorded_branches || (stats->samples && !needs_flow) || stats->samples_made ||
	    (instructions && !(needs & NEEDS_TRACE_SAMPLES) &&
	     (!settings->itrace.interval || !(needs & NEEDS_CALLERS))))
		return NULL;
	if (!stats->samples && !instructions &&
	    (stats->samples_filtered || stats->instructions_filtered ||
	     (has_trace_info && !stats->windows && names_count(&settings->filter.events))))
		return "the filters matched nothing; auxprof info lists the recording's threads, "
		       "CPUs, events and times";
	if (instructions)
		return settings->itrace.interval_is_time
			       ? "no sample was made: the trace has no usable timestamps, or is "
				 "shorter than the interval; try --itrace=i1000"
			       : "no sample was made: the trace is shorter than the interval; try "
				 "--itrace=i100";
	if (stats->branch_lists && !stats->windows)
		return stats->listed_branches
			       ? "no listed branch could be followed, for the reasons above"
			       : "the branch list holds no branches";
	if (!stats->samples && !stats->windows && !has_trace_info)
		return "the recording holds no samples and no trace; check that the program ran, "
		       "and for longer than the period";
	return explain_no_flow(stats, has_trace_info);
}
