/* A branch list has no windows. It goes through the stages whole, as its input's only batch. */
#pragma once

#include "pipeline/pipeline.h"

/* The reader's. Like input_open(), they set the input's error. They close the source or file. */
bool branch_list_open(struct input *input, struct source *source, struct pipeline *pipeline);
bool branch_list_open_recording(struct input *input, struct pipeline *pipeline);

/* These are false when memory runs out. */
bool branch_list_work(struct worker *worker, struct batch *batch);
bool branch_list_deliver(struct batch *batch, const struct sink *sink);
