/* What a sample brings with it, and needs no trace for: its IP, callchain and branches. */
#pragma once

#include "pipeline/pipeline.h"

/* False when memory runs out. */
bool recorded_add(struct worker *worker, struct batch *batch, struct job *job);
/* Once its window is decoded: names the addresses in a doubted file that the trace agrees with. */
void recorded_confirm(struct batch *batch, struct job *job);
/* By the instruction if it is at hand, else by the type that the kernel may have recorded. */
enum branch_kind recorded_branch_kind(struct images *images, place_t from, uint64_t flags);
