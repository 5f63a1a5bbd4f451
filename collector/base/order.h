#pragma once

/* For sorting numbers of any type, lowest first. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))
