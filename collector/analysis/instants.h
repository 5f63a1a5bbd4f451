/* Finds the instants that peak and live figures describe, as a cut through each image's rows. */
#pragma once

#include "collector/analysis/profile.h"

enum cut_point { CUT_AT_SLICE_START, CUT_AT_IMAGE_PEAK, CUT_AT_TREE_PEAK };

/* Rows before `slice` count in full. All zero where the image holds nothing at that instant. */
struct cut {
	uint32_t slice;
	enum cut_point point;
};

struct image_cuts {
	struct cut peak;     /* the profile's peak */
	struct cut own_peak; /* that of the image's process */
	struct cut image_peak;
	struct cut live;
};

/* Returns the cuts by image, to be freed with g_free(), and describes the profile's peak. */
struct image_cuts *instants_find(const struct selection *selection, struct peak *peak);
