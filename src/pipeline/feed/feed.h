/* The first stage: one worker at a time goes through the inputs, and fills batches with jobs. */
#pragma once

#include "pipeline/pipeline.h"

/* False when all is read, or with the batch's error set. A batch that is filled may have one too.
 */
bool feed_batch(struct pipeline *pipeline, struct worker *worker, struct batch *batch);
