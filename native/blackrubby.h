/* The C ABI of the native core.
 *
 * Calls start no threads, keep only scratch memory and return a status. The caller owns every
 * buffer, and outputs must not overlap inputs. A weight matrix may be NULL, for equal weights.
 * cffi reads this file as it is, so it has no preprocessor lines: include <stddef.h> and
 * <stdint.h> first.
 */

typedef enum { BR_OK, BR_INVALID_ARGUMENT, BR_INVALID_PROGRAM, BR_OUT_OF_MEMORY } br_status;

typedef enum { BR_BASELINE, BR_AVX2, BR_AVX512 } br_level;

typedef enum { BR_FORWARD, BR_BACKWARD, BR_EXHAUSTIVE } br_strategy;

/* Doubles, unless a function says otherwise. Strides count elements. A vector is one column. */
typedef struct { void *data; size_t rows; size_t columns; size_t row_stride; size_t column_stride; } br_matrix;

/* op is a position in the catalog's operators. */
typedef struct { uint32_t op; uint32_t index; double value; } br_token;

/* Postfix programs, end to end: program i stops before token ends[i]. own_count more follow, each of which defines
 * the next of the operators own0, own1, ... as a function of the variable 0. Calls that only evaluate take none. */
typedef struct { br_token *tokens; size_t *ends; size_t count; size_t capacity; size_t own_count; } br_programs;

/* The two masks have one bit for each of the catalog's choices, and of its techniques. units may be NULL. */
typedef struct {
    uint64_t seed;
    double loss_floor;
    uint32_t population;
    uint32_t turns;
    uint32_t max_size;
    uint32_t library_size;
    uint32_t hazard_cost;
    uint32_t pole_cost;
    uint64_t operators;
    uint32_t techniques;
    uint32_t breach_cost;
    br_matrix *units;
} br_settings;

/* Inputs, targets, and weights or NULL. */
typedef struct { br_matrix *x; br_matrix *y; br_matrix *weights; } br_table;

/* What patches learn from. A row of metric is a Matern-3/2 kernel's inverse squared length scales, then its variance;
 * two are added. A row's noise variance is noise over its weight. The points are floats. */
typedef struct { br_matrix *metric; double noise; br_matrix *points; br_matrix *y; br_matrix *weights; } br_residuals;

/* Patches, as patches/patch.zig describes them: uint32_t, floats, uint8_t and floats. */
typedef struct { br_matrix *ends; br_matrix *boxes; br_matrix *centres; br_matrix *weights; } br_layer;

/* Trees, as trees/boost.zig describes them: uint32_t, doubles and floats. */
typedef struct { br_matrix *columns; br_matrix *cuts; br_matrix *values; } br_trees;

typedef struct br_island br_island;

/* The fastest build that this processor runs. Ask the baseline build. */
br_level br_best_level(void);

/* The operators, the techniques and the limits, as constant JSON text. catalog.zig gives its fields. */
const char *br_catalog(void);

/* Each column's minimum and maximum, as the two rows of out. NaN in gives NaN out. */
br_status br_ranges(br_matrix *x, br_matrix *out);

/* Hashes a vector of uint64_t in place. */
br_status br_hash(uint64_t seed, br_matrix *values);

/* Each value's place (uint64_t) in a sorted vector, or the length of that if it is not there. */
br_status br_places(br_matrix *sorted, br_matrix *values, br_matrix *out);

/* The XXH3 hash (uint64_t) of each run of bytes between two neighbouring ends (uint64_t). */
br_status br_hash_texts(br_matrix *ends, br_matrix *bytes, br_matrix *out);

/* One column of out for each program. The second form takes floats. */
br_status br_evaluate(br_programs *programs, br_matrix *x, br_matrix *out);
br_status br_evaluate_single(br_programs *programs, br_matrix *x, br_matrix *out);

/* One program's values, then its derivative by each tunable number, as the columns of out. */
br_status br_differentiate(br_programs *programs, br_matrix *x, br_matrix *out);

/* A form is one program whose variables after the columns of x are constants. constants has a row for each row of x.
 * The columns of out are its values, and its derivatives by each constant. */
br_status br_form_slopes(br_programs *programs, br_matrix *x, br_matrix *constants, br_matrix *out);

/* Fits a form's constants from each row of starts, in place, and writes the weighted sums of squares. A row of rules
 * is a constant's two bounds, and 1 if it is one of those that the form is linear in. */
br_status br_form_fit(
    br_programs *programs, br_table *table, br_matrix *rules, size_t iterations, br_matrix *starts, br_matrix *losses);

/* How many (uint32_t) constants with units each program needs. units has a row of exponents for each column, and a
 * last one for y. NaN marks a unit that is not known. */
br_status br_breaches(br_programs *programs, br_matrix *units, br_matrix *out);

/* Piecewise-linear maps: knots and levels have one row for each column of x. */
br_status br_warp(br_matrix *knots, br_matrix *levels, br_matrix *x, br_matrix *out);

/* Frequencies have one row for each pair of features, in turns per unit. Weights lie in [0, 1].
 * Features alternate cosine and sine, each times the root of its row's weight. The rounded
 * ones are multiples of 1/2048, and are written as floats. out and gram are row-major. */
br_status br_features(br_matrix *frequencies, br_matrix *x, br_matrix *weights, int32_t rounded, br_matrix *out);

/* Adds the weighted Gram matrix of [features | dense] to the lower triangle of gram. */
br_status br_accumulate(
    br_matrix *frequencies, br_matrix *x, br_matrix *dense, br_matrix *weights, int32_t rounded, br_matrix *gram);

/* A sum of cosines. Each row of waves is an amplitude and a phase in turns. */
br_status br_predict(br_matrix *frequencies, br_matrix *waves, br_matrix *x, br_matrix *out);

/* Takes from each column of values the sum of the features, weighted by that column of probes. The first column then
 * holds residuals, and pulls gets their weighted sums with each pair's cosine and sine and, if it has a further column
 * for each input, with the pair's derivatives by its frequencies. rounded asks for single precision. */
br_status br_sweep(
    br_matrix *frequencies, br_matrix *probes, br_matrix *x, br_matrix *weights, int32_t rounded, br_matrix *values,
    br_matrix *pulls);

/* Sorts the rows (uint32_t) that order lists into a k-d tree of the points (floats), whose leaves have at most size
 * rows, as far as nodes has room. count gets the nodes in use. patches/tree.zig describes them. */
br_status br_partition(
    br_matrix *points, br_matrix *scales, size_t size, uint64_t seed, br_matrix *order, br_matrix *nodes,
    size_t *count);

/* Each point's leaf, as uint32_t. */
br_status br_leaves(br_matrix *nodes, br_matrix *points, br_matrix *out);

/* Adds the slopes of the likelihood of batches of rows (uint32_t). patches/process.zig describes out. */
br_status br_patch_slopes(br_residuals *residuals, br_matrix *batches, br_matrix *out);

/* Fits a patch to each run of the rows (uint32_t) that order lists, with a centre for at most that share of them.
 * The layer's ends give the runs, and become those of the centres. The listed rows of values get the patches' values.
 * Rows of weight 0 shape nothing. */
br_status br_patch_fit(br_residuals *residuals, double share, br_matrix *order, br_layer *layer, br_matrix *values);

/* The value at each point (floats) of the patch that leaves (uint32_t) names. */
br_status br_patch_sums(br_matrix *metric, br_layer *layer, br_matrix *leaves, br_matrix *points, br_matrix *out);

/* Fits trees to the residuals, and takes them from these. binned holds each value's bin (uint8_t) column after column,
 * and the cuts are bins too. Rows of weight 0 shape nothing. */
br_status br_trees_grow(
    br_matrix *binned, br_matrix *weights, br_matrix *residuals, double rate, uint64_t seed, br_trees *out);

br_status br_trees_predict(br_trees *trees, br_matrix *x, br_matrix *out);

/* Adds the Gram matrix of [programs | y] times the upper triangle whitener to the lower triangle of
 * each row's bucket (uint32_t, or NULL for one bucket). grams holds them one below the other. peaks is
 * raised to each column's largest weighted magnitude. A value that is not finite, or beyond 1e140, counts
 * as 0 and makes its peak infinite. The catalog limits the number of programs. */
br_status br_library_grams(
    br_programs *programs, br_table *table, br_matrix *buckets, br_matrix *whitener, br_matrix *grams,
    br_matrix *peaks);

/* The subset of columns that minimises log(residual sum + floor) + penalties[size] + their prices, as far as the
 * strategy finds it. chosen (uint32_t) and coefficients have one row fewer than penalties; count gets the size.
 * The first `fixed` columns are always fitted, and are neither counted nor reported. */
br_status br_select(
    br_matrix *columns, br_matrix *target, br_matrix *penalties, br_matrix *prices, double floor, size_t fixed,
    size_t plain, br_strategy strategy, br_matrix *chosen, br_matrix *coefficients, size_t *count);

/* Fits the programs' tunable numbers in place, and writes their squared errors over y's variance. */
br_status br_tune(br_programs *programs, br_table *table, br_matrix *losses);

/* Writes 1 (uint32_t) for each program that the mask of operators allows, and else 0. */
br_status br_allowed(uint64_t operators, br_programs *programs, br_matrix *out);

/* Writes 1 (uint32_t) for each program that has a pole among the rows, a wave that is too fast for them, or strays at
 * an outpost: a made-up row whose y is where formulas should stay, within one over the root of its weight. */
br_status br_hazards(br_programs *programs, br_table *table, br_table *outposts, br_matrix *out);

/* An island copies its inputs. Candidates compete on probe (a few rows: see the catalog), and the best are
 * judged on table. Variables are drawn from the given uint32_t column numbers, repeats and all.
 * Known formulas start the hall of fame, and new ones reuse their parts.
 * One thread at a time may use an island. */
br_status br_island_create(
    br_settings *settings, br_table *table, br_table *probe, br_table *outposts, br_matrix *variables,
    br_programs *known, br_island **out);

/* Gives formulas to the population, and to the hall of fame. */
br_status br_island_offer(br_island *island, br_programs *programs);

/* Breeds that many offspring. */
br_status br_island_advance(br_island *island, size_t offspring);

/* The hall of fame, cheapest first. out->count gives the room in all three outputs, and is updated. */
br_status br_island_hall(br_island *island, br_programs *out, double *losses, uint32_t *costs);

br_status br_island_destroy(br_island *island);
