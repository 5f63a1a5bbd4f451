#pragma once

/* How many of `count` items meet `test`, an expression of `index`. Those must all come first. */
#define BISECT(count, index, test)                                   \
	({                                                           \
		unsigned low_ = 0;                                   \
                                                                     \
		for (unsigned high_ = (count); low_ < high_;) {      \
			unsigned(index) = low_ + (high_ - low_) / 2; \
                                                                     \
			if (test)                                    \
				low_ = (index) + 1;                  \
			else                                         \
				high_ = (index);                     \
		}                                                    \
		low_;                                                \
	})
