/* Kestrel: tensor operations for WebAssembly, behind a flat C ABI.
 *
 * Tensors   A tensor is an immutable, dense, row-major array, named by a handle. Every `out`
 *           parameter receives a new handle, which the caller gives back with kestrel_release.
 *           A handle may be released while tensors made from it are still in use.
 * Errors    Every call returns a status. After a failure the `out` parameters are untouched,
 *           every tensor is intact, and kestrel_last_error says what was wrong.
 * Deferral  An op checks its arguments and fixes its result's shape at once, but may put off the
 *           arithmetic until kestrel_read or kestrel_compute asks for it, so that neighbouring
 *           ops can be fused. Those calls can therefore run out of memory, which fails only
 *           the tensors that need the missing result; try again after releasing others.
 * Faults    An error that only the arithmetic can show, such as a computed index that is out of
 *           range, belongs to the tensors that follow from it. Reading or computing one fails.
 * Lists     A list is a pointer followed by its length. The pointer may be null if that is 0.
 * Threads   Call everything from one thread, except kestrel_threads_serve and
 *           kestrel_threads_advance.
 */
#ifndef KESTREL_H_
#define KESTREL_H_

/* NOLINTBEGIN(modernize-*, performance-enum-size): this header is C. */
#include <stdbool.h>
#include <stdint.h>

#ifdef __EMSCRIPTEN__
#define KESTREL_API __attribute__((used, visibility("default")))
#else
#define KESTREL_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Status -------------------------------------------------------------------------------- */

typedef int32_t kestrel_status;
enum {
  KESTREL_OK = 0,
  KESTREL_INVALID_ARGUMENT = 1,
  KESTREL_OUT_OF_MEMORY = 2,
  KESTREL_LIMIT_EXCEEDED = 3,
  KESTREL_NOT_REPLAYABLE = 4, /* only from kestrel_compile */
};

/* The message of the latest failure, as "function: cause". The next failure overwrites it. */
KESTREL_API const char* kestrel_last_error(void);

/* ---- Tensors ------------------------------------------------------------------------------- */

enum {
  KESTREL_MAX_RANK = 16,
  KESTREL_MAX_TENSOR_BYTES = 2146435072, /* 2047 MiB */
  KESTREL_MAX_THREADS = 64,
};

/* A handle. 0 never names a tensor, and a released handle is refused. */
typedef int32_t kestrel_tensor;

typedef int32_t kestrel_dtype;
enum {
  KESTREL_FLOAT32 = 0,
  KESTREL_INT32 = 1,
  KESTREL_BOOL = 2,      /* one byte, 0 or 1 */
  KESTREL_COMPLEX64 = 3, /* two floats, the real part first */
  KESTREL_INT8 = 4,
  KESTREL_UINT8 = 5,
  KESTREL_INT16 = 6,
  KESTREL_UINT16 = 7,
  KESTREL_UINT32 = 8,
  KESTREL_INT64 = 9,
  KESTREL_UINT64 = 10,
  KESTREL_FLOAT16 = 11,
  KESTREL_FLOAT64 = 12,
};

/* Below, a float is float16, float32 or float64, an integer is any of the eight, and a real is
 * either. An op that only moves elements takes every dtype. Integer arithmetic wraps. An op on
 * float16 works in float32, and rounds its result once. */

typedef struct kestrel_tensor_info {
  kestrel_dtype dtype;
  int32_t rank;
  int32_t shape[KESTREL_MAX_RANK];
} kestrel_tensor_info;

/* Makes a tensor and points `*data` at its elements. Write them all before the tensor's first use,
 * and none afterwards. */
KESTREL_API kestrel_status kestrel_create(kestrel_dtype dtype, const int32_t* shape, int32_t rank,
                                          void** data, kestrel_tensor* out);

KESTREL_API kestrel_status kestrel_release(kestrel_tensor x);

KESTREL_API kestrel_status kestrel_describe(kestrel_tensor x, kestrel_tensor_info* info);

/* Computes `x` and points `*data` at its elements, which last until `x` is released. */
KESTREL_API kestrel_status kestrel_read(kestrel_tensor x, const void** data);

/* Computes `x`. Calling this on the result of every op gives eager execution. */
KESTREL_API kestrel_status kestrel_compute(kestrel_tensor x);

/* Works on `x` for about `milliseconds`, and says whether it is computed. It reports no fault. If
 * not, the work stays under way, and any other call may come in between: one that needs its results
 * finishes it, as does releasing `x`. One piece of work is under way at a time, so the time may go
 * to an earlier tensor's. Work of a few milliseconds is done at once, even if the time is 0. */
KESTREL_API kestrel_status kestrel_compute_some(kestrel_tensor x, double milliseconds, bool* done);

/* Computes every tensor that has a handle. */
KESTREL_API kestrel_status kestrel_compute_all(void);

/* Frees what is kept only for speed: the plans of earlier work, and what compiled functions have
 * computed from their constants. That also happens before any call runs out of memory. */
KESTREL_API kestrel_status kestrel_drop_caches(void);

/* ---- Threads ------------------------------------------------------------------------------- */

/* Splits work over up to `count` threads: the caller and those inside kestrel_threads_serve.
 * Work never waits for a thread that has not turned up. */
KESTREL_API kestrel_status kestrel_threads_use(int32_t count);

/* Lends the calling thread, which sleeps when there is no work, until kestrel_threads_stop. */
KESTREL_API kestrel_status kestrel_threads_serve(void);

/* Takes the caller's place in the work that kestrel_compute_some has left under way, so that the
 * calling thread is free. Returns when nothing is left to do, or when that thread has something to
 * compute itself. kestrel_compute_some then tells which. */
KESTREL_API kestrel_status kestrel_threads_advance(void);

/* Goes back to one thread. Until the next kestrel_threads_use, kestrel_threads_serve returns. */
KESTREL_API kestrel_status kestrel_threads_stop(void);

/* ---- Settings ------------------------------------------------------------------------------ */

/* Whether convolutions that are recorded from now on may use Winograd's method, as they may at
 * first. It is faster, but an output's rounding then depends on inputs beside its window. */
KESTREL_API kestrel_status kestrel_winograd_use(bool allowed);

typedef int32_t kestrel_tiles;
enum {
  KESTREL_TILES_AUTO = 0, /* narrow, until short timings at some reads show wide to be faster */
  KESTREL_TILES_NARROW = 1,
  KESTREL_TILES_WIDE = 2, /* for 32 vector registers, or an engine that joins pairs of vectors */
};

/* How many sums a kernel keeps in registers. It changes the speed and no result. */
KESTREL_API kestrel_status kestrel_tiles_use(kestrel_tiles tiles);

/* ---- Compiled functions -------------------------------------------------------------------- */

/* A handle. 0 never names a function, and a released handle is refused. */
typedef int32_t kestrel_function;

/* Opens a trace, of which there is one at a time. Ops go on working as usual. */
KESTREL_API kestrel_status kestrel_trace_begin(void);

/* Gives `x` once more, as the next input of the open trace. Only `out` is the input: `x` itself,
 * like any tensor that is not made from an input, is a constant of the function. An input is
 * a parameter if most runs get the same tensor for it, as they do for weights. What depends on no
 * other input is then kept between runs, as far as memory allows, until it changes. */
KESTREL_API kestrel_status kestrel_trace_input(kestrel_tensor x, bool is_parameter,
                                               kestrel_tensor* out);

/* Closes the trace, if one is open. */
KESTREL_API kestrel_status kestrel_trace_cancel(void);

/* Closes the trace, and makes the function that leads from its inputs to `outputs`. It holds its
 * constants itself. Gives KESTREL_NOT_REPLAYABLE if the elements of a tensor that depends on an
 * input were read, by the caller or by an op whose shape follows from them, or if the trace has
 * over 32768 ops. After any failure the trace is still open. */
KESTREL_API kestrel_status kestrel_compile(const kestrel_tensor* outputs, int32_t output_count,
                                           kestrel_function* out);

/* Gives new handles of the outputs for these inputs, which have the dtypes and shapes of the traced
 * ones. An input that is stored, and that an op takes as indices, is checked within the call. The
 * rest is put off, as for any op. A fault within the function belongs to all its outputs. */
KESTREL_API kestrel_status kestrel_function_run(kestrel_function compiled,
                                                const kestrel_tensor* inputs, int32_t input_count,
                                                kestrel_tensor* outputs, int32_t output_count);

/* A hash of all that leads to the outputs: the ops, their attributes and the constants. A constant
 * counts by its elements if it is small or has no handle, and otherwise as that very tensor. So two
 * traces of some code have the same digest only if it did the same. It is not for storing. */
KESTREL_API kestrel_status kestrel_function_digest(kestrel_function compiled, uint64_t* digest);

/* Its outputs stay valid. */
KESTREL_API kestrel_status kestrel_function_release(kestrel_function compiled);

/* ---- Models -------------------------------------------------------------------------------- */

/* An ONNX or TFLite file. docs/formats.md lists the ops. 0 is never a model. */
typedef int32_t kestrel_model;

typedef int32_t kestrel_format;
enum {
  KESTREL_FORMAT_ONNX = 0,
  KESTREL_FORMAT_TFLITE = 1,
};

/* Copies up to `length` bytes at `offset` of a file to `to`. File 0 is the model, and file i + 1 is
 * its `files[i]`. Returns their number, which is less only where the file ends, or -1 on failure.
 */
typedef int32_t (*kestrel_reader)(void* context, int32_t file, double offset, int32_t length,
                                  void* to);

/* An input or an output. Its texts are UTF-8. */
typedef struct kestrel_port {
  const char* name;
  const char* type; /* the file's own, such as "int4", or "" if it leaves that out */
  kestrel_dtype dtype;
  int32_t rank;                             /* -1 if it is free */
  int32_t shape[KESTREL_MAX_RANK];          /* -1 for a free size */
  const char* size_names[KESTREL_MAX_RANK]; /* "" for a size that has none */
  float scale;                              /* 0 unless it is quantized */
  int32_t zero_point;
  int32_t has_default; /* 1 for an input that may be left out. Those come last. */
} kestrel_port;

/* One way to call a model. */
typedef struct kestrel_signature {
  const char* name;
  const kestrel_port* inputs;
  int32_t input_count;
  const kestrel_port* outputs;
  int32_t output_count;
} kestrel_signature;

typedef struct kestrel_model_info {
  /* The first is the main graph, and has no name. The others are a TFLite file's signatures. */
  const kestrel_signature* signatures;
  int32_t signature_count;
  /* Its external data, as paths within its folder. */
  const char* const* files;
  int32_t file_count;
} kestrel_model_info;

/* Reads the structure of a file of `size` bytes, but not yet its weights. If it needs what is not
 * supported, the message lists all of that. `read` is called only within this call and those of
 * kestrel_model_load. */
KESTREL_API kestrel_status kestrel_model_open(kestrel_format format, kestrel_reader read,
                                              void* context, double size, kestrel_model* out);

/* What it points to lasts as long as the model. */
KESTREL_API kestrel_status kestrel_model_describe(kestrel_model model, kestrel_model_info* info);

/* Reads and prepares weights for about `milliseconds`, which may be infinite, and says whether all
 * are there. A model runs only after that. */
KESTREL_API kestrel_status kestrel_model_load(kestrel_model model, double milliseconds, bool* done);

/* Gives new handles of the outputs whose numbers are `wanted`, and works only towards those. It is
 * put off, as for any op, except where the model's own shapes or branches depend on its data.
 * Inputs that have a default may be 0, or be left off the end. An input has the dtype of its port,
 * or any float dtype for a float. int32 and bool also serve for any integer, and for a float of
 * TFLite. An integer outside its port's range is refused in the way that indices are. */
KESTREL_API kestrel_status kestrel_model_run(kestrel_model model, int32_t signature,
                                             const kestrel_tensor* inputs, int32_t input_count,
                                             const int32_t* wanted, int32_t wanted_count,
                                             kestrel_tensor* outputs);

/* Gives a TFLite model's variables their first values again. */
KESTREL_API kestrel_status kestrel_model_reset(kestrel_model model);

/* Its outputs stay valid. */
KESTREL_API kestrel_status kestrel_model_release(kestrel_model model);

/* ---- Profile ------------------------------------------------------------------------------- */

/* Starts timing the steps of all plans. Until the end, kestrel_compute_some does all work at once.
 */
KESTREL_API kestrel_status kestrel_profile_begin(void);

/* Ends the profile. The bytes of the int32 tensor `out` are JSON text, followed by zeros:
 *   {"steps": [{"ops": ["conv", "add"], "inputs": [[1, 8, 8, 4], ...], "output": [1, 8, 8, 4],
 *               "kernel": "direct", "multiplyAdds": 1024, "threads": 1, "ms": 0.01}, ...],
 *    "computingMs": 0.03, "planningMs": 0.02, "peakBytes": 2304, "tiles": "narrow"}
 * Computing is all the time within plans. The peak is of tensors, plans and their packed weights.
 */
KESTREL_API kestrel_status kestrel_profile_end(kestrel_tensor* out);

/* ---- Layout -------------------------------------------------------------------------------- */

/* A tensor whose every element is `value`, converted to `dtype`. */
KESTREL_API kestrel_status kestrel_fill(kestrel_dtype dtype, const int32_t* shape, int32_t rank,
                                        double value, kestrel_tensor* out);

/* The same elements in another shape. Nothing is copied. */
KESTREL_API kestrel_status kestrel_reshape(kestrel_tensor x, const int32_t* shape, int32_t rank,
                                           kestrel_tensor* out);

/* Axis i of the result is axis `order[i]` of `x`. */
KESTREL_API kestrel_status kestrel_transpose(kestrel_tensor x, const int32_t* order, int32_t rank,
                                             kestrel_tensor* out);

/* Takes `size[i]` elements along axis i, from `begin[i]` on, `step[i]` apart. A negative step
 * walks backwards. Every element taken must lie inside `x`. */
KESTREL_API kestrel_status kestrel_slice(kestrel_tensor x, const int32_t* begin,
                                         int32_t begin_count, const int32_t* size,
                                         int32_t size_count, const int32_t* step,
                                         int32_t step_count, kestrel_tensor* out);

/* NumPy's x[begin:end:step, ...], encoded as in TensorFlow's StridedSlice. There is an entry for
 * each `step`, up to 32, and axes that no entry reaches are kept whole. A negative bound counts
 * from the end, and one that lies outside its axis is clamped. Bit i of a mask changes entry i,
 * and the first of these that is set decides:
 *   ellipsis_mask         It stands for all the axes that the others leave. At most one is set.
 *   new_axis_mask         It adds an axis of size 1.
 *   shrink_mask           It takes the element at `begin[i]`, which must exist, and drops the axis.
 *   begin_mask, end_mask  That bound is left open.
 * `begin` and `end` may stop short of entries that do not read them. */
KESTREL_API kestrel_status kestrel_strided_slice(kestrel_tensor x, const int32_t* begin,
                                                 int32_t begin_count, const int32_t* end,
                                                 int32_t end_count, const int32_t* step,
                                                 int32_t step_count, int32_t begin_mask,
                                                 int32_t end_mask, int32_t ellipsis_mask,
                                                 int32_t new_axis_mask, int32_t shrink_mask,
                                                 kestrel_tensor* out);

/* Repeats `x` `repeats[i]` times along axis i. */
KESTREL_API kestrel_status kestrel_tile(kestrel_tensor x, const int32_t* repeats, int32_t rank,
                                        kestrel_tensor* out);

/* Surrounds `x` with `value`. `pads` holds a count before and a count after for each axis. */
KESTREL_API kestrel_status kestrel_pad(kestrel_tensor x, const int32_t* pads, int32_t pad_count,
                                       double value, kestrel_tensor* out);

/* Joins tensors of one dtype whose shapes differ only along `axis`. */
KESTREL_API kestrel_status kestrel_concat(const kestrel_tensor* parts, int32_t part_count,
                                          int32_t axis, kestrel_tensor* out);

/* As kestrel_pad, with the mirror image of `x`. The mirror stands on the outermost element, or
 * just outside it if `repeat_edge` is set. No pad may be longer than the image. */
KESTREL_API kestrel_status kestrel_mirror_pad(kestrel_tensor x, const int32_t* pads,
                                              int32_t pad_count, bool repeat_edge,
                                              kestrel_tensor* out);

/* A real vector whose element i is start + i * step, worked out in float64 and converted. */
KESTREL_API kestrel_status kestrel_range(kestrel_dtype dtype, double start, double step,
                                         int32_t count, kestrel_tensor* out);

/* ---- Elementwise ----------------------------------------------------------------------------- */

typedef int32_t kestrel_unary_op;
enum {
  /* real */
  KESTREL_UNARY_NEG = 0, /* complex64 too */
  KESTREL_UNARY_RELU = 1,
  KESTREL_UNARY_RELU6 = 2,
  KESTREL_UNARY_ABS = 3,  /* of complex64 too, as float32 */
  KESTREL_UNARY_SIGN = 4, /* 0 for NaN */
  KESTREL_UNARY_SQUARE = 5,
  /* float */
  KESTREL_UNARY_CEIL = 6,
  KESTREL_UNARY_FLOOR = 7,
  KESTREL_UNARY_ROUND = 8, /* halves go to the even neighbour */
  KESTREL_UNARY_RECIPROCAL = 9,
  KESTREL_UNARY_SQRT = 10,
  KESTREL_UNARY_RSQRT = 11,
  KESTREL_UNARY_EXP = 12,
  KESTREL_UNARY_EXPM1 = 13,
  KESTREL_UNARY_LOG = 14,
  KESTREL_UNARY_LOG1P = 15,
  KESTREL_UNARY_SIGMOID = 16,
  KESTREL_UNARY_SOFTPLUS = 17,
  KESTREL_UNARY_ELU = 18,
  KESTREL_UNARY_SELU = 19,
  KESTREL_UNARY_ERF = 20,
  KESTREL_UNARY_SIN = 21,
  KESTREL_UNARY_COS = 22,
  KESTREL_UNARY_TAN = 23,
  KESTREL_UNARY_ASIN = 24,
  KESTREL_UNARY_ACOS = 25,
  KESTREL_UNARY_ATAN = 26,
  KESTREL_UNARY_SINH = 27,
  KESTREL_UNARY_COSH = 28,
  KESTREL_UNARY_TANH = 29,
  KESTREL_UNARY_ASINH = 30,
  KESTREL_UNARY_ACOSH = 31,
  KESTREL_UNARY_ATANH = 32,
  /* float to bool */
  KESTREL_UNARY_IS_NAN = 33,
  KESTREL_UNARY_IS_INF = 34,
  KESTREL_UNARY_IS_FINITE = 35,
  /* bool */
  KESTREL_UNARY_NOT = 36,
  /* complex64 to float32 */
  KESTREL_UNARY_REAL = 37,
  KESTREL_UNARY_IMAG = 38,
};

typedef int32_t kestrel_binary_op;
enum {
  /* real or complex64 */
  KESTREL_BINARY_ADD = 0,
  KESTREL_BINARY_SUB = 1,
  KESTREL_BINARY_MUL = 2,
  /* real. An integer division by zero gives 0. */
  KESTREL_BINARY_DIV = 3, /* an integer rounds towards zero */
  KESTREL_BINARY_FLOOR_DIV = 4,
  KESTREL_BINARY_MOD = 5,     /* has the sign of b */
  KESTREL_BINARY_MINIMUM = 6, /* NaN if either side is */
  KESTREL_BINARY_MAXIMUM = 7, /* NaN if either side is */
  KESTREL_BINARY_POW = 8,
  KESTREL_BINARY_SQUARED_DIFFERENCE = 9,
  KESTREL_BINARY_STEP = 10, /* a > 0 ? 1 : b, and NaN if a is */
  /* float */
  KESTREL_BINARY_PRELU = 11,        /* a < 0 ? a * b : a */
  KESTREL_BINARY_ELU_BACKPROP = 12, /* from the gradient a and the result b of ELU */
  KESTREL_BINARY_ATAN2 = 13,
  KESTREL_BINARY_COMPLEX = 14, /* the complex64 a + bi; not of float64 */
  /* real, to bool */
  KESTREL_BINARY_EQUAL = 15,
  KESTREL_BINARY_NOT_EQUAL = 16,
  KESTREL_BINARY_LESS = 17,
  KESTREL_BINARY_LESS_EQUAL = 18,
  /* integer or bool, bit by bit */
  KESTREL_BINARY_AND = 19,
  KESTREL_BINARY_OR = 20,
  KESTREL_BINARY_XOR = 21,
};

KESTREL_API kestrel_status kestrel_unary(kestrel_unary_op op, kestrel_tensor x,
                                         kestrel_tensor* out);

/* `a` and `b` have one dtype, and broadcast against each other as in NumPy. */
KESTREL_API kestrel_status kestrel_binary(kestrel_binary_op op, kestrel_tensor a, kestrel_tensor b,
                                          kestrel_tensor* out);

/* The sum, from left to right, of one or more tensors of one shape and of a dtype that can be
 * added.
 */
KESTREL_API kestrel_status kestrel_add_n(const kestrel_tensor* terms, int32_t term_count,
                                         kestrel_tensor* out);

/* condition ? a : b, for a bool condition and any one dtype. All three broadcast. */
KESTREL_API kestrel_status kestrel_select(kestrel_tensor condition, kestrel_tensor a,
                                          kestrel_tensor b, kestrel_tensor* out);

/* To an integer, a number is truncated and wraps, and NaN and infinity give 0. To a float, it is
 * rounded once, to the nearest. To bool, all but 0 is true. From complex64, only the real part
 * counts. */
KESTREL_API kestrel_status kestrel_cast(kestrel_tensor x, kestrel_dtype dtype, kestrel_tensor* out);

/* Casts a real `x` to int32, but refuses what would wrap, in the way that indices are refused. */
KESTREL_API kestrel_status kestrel_narrow(kestrel_tensor x, kestrel_tensor* out);

/* ---- Reductions ------------------------------------------------------------------------------ */

typedef int32_t kestrel_reduce_op;
enum {
  /* real */
  KESTREL_REDUCE_SUM = 0,
  KESTREL_REDUCE_PROD = 1,
  /* real or bool, where they mean "all" and "any". NaN if any element is. */
  KESTREL_REDUCE_MIN = 2,
  KESTREL_REDUCE_MAX = 3,
  /* float */
  KESTREL_REDUCE_MEAN = 4,
};

/* Reduces `axes` away, or to size 1 if `keep_axes` is set. Nothing reduces to the op's identity. */
KESTREL_API kestrel_status kestrel_reduce(kestrel_reduce_op op, kestrel_tensor x,
                                          const int32_t* axes, int32_t axis_count, bool keep_axes,
                                          kestrel_tensor* out);

/* The running sum or product along `axis`. If `exclusive`, each element is left out of its own. */
KESTREL_API kestrel_status kestrel_scan(kestrel_reduce_op op, kestrel_tensor x, int32_t axis,
                                        bool exclusive, bool reverse, kestrel_tensor* out);

/* The index of the first maximum or minimum along `axis` of a real tensor. NaN never
 * wins. */
KESTREL_API kestrel_status kestrel_argmax(kestrel_tensor x, int32_t axis, kestrel_tensor* out);
KESTREL_API kestrel_status kestrel_argmin(kestrel_tensor x, int32_t axis, kestrel_tensor* out);

/* ---- Normalisation, all in float32 ----------------------------------------------------------- */

/* Along the last axis. */
KESTREL_API kestrel_status kestrel_softmax(kestrel_tensor x, kestrel_tensor* out);

/* (x - mean) * scale / sqrt(variance + epsilon) + offset. The others broadcast to `x`. */
KESTREL_API kestrel_status kestrel_batch_norm(kestrel_tensor x, kestrel_tensor mean,
                                              kestrel_tensor variance, kestrel_tensor scale,
                                              kestrel_tensor offset, float epsilon,
                                              kestrel_tensor* out);

/* Local response normalisation: x / (bias + alpha * s) ^ beta, where s sums the squares within
 * `radius` along the last axis. */
KESTREL_API kestrel_status kestrel_lrn(kestrel_tensor x, int32_t radius, float bias, float alpha,
                                       float beta, kestrel_tensor* out);

/* The gradient of `x`, from the result `y` of kestrel_lrn and its gradient `dy`. */
KESTREL_API kestrel_status kestrel_lrn_backprop(kestrel_tensor x, kestrel_tensor y,
                                                kestrel_tensor dy, int32_t radius, float bias,
                                                float alpha, float beta, kestrel_tensor* out);

/* ---- Indexing -------------------------------------------------------------------------------- */

/* Indices are integers. One that is out of range is refused at once if they are stored: made by
 * kestrel_create, or already computed. Otherwise it is a fault of the result. */

/* Replaces `axis` of `x` by the axes of `indices`. The first `batch_axes` axes of both are shared:
 * each batch has its own indices. */
KESTREL_API kestrel_status kestrel_gather(kestrel_tensor x, kestrel_tensor indices, int32_t axis,
                                          int32_t batch_axes, kestrel_tensor* out);

/* Each row along the last axis of `indices` addresses the leading axes of `x`, and takes the slice
 * that is there. */
KESTREL_API kestrel_status kestrel_gather_nd(kestrel_tensor x, kestrel_tensor indices,
                                             kestrel_tensor* out);

/* The reverse of kestrel_gather_nd: `x` with the slices of `updates` put in, in order. If `add` is
 * set they are added, as reals. */
KESTREL_API kestrel_status kestrel_scatter_nd(kestrel_tensor x, kestrel_tensor indices,
                                              kestrel_tensor updates, bool add,
                                              kestrel_tensor* out);

/* Has the shape of `indices`. Each element is that of `x` in the same place, but at its index along
 * `axis`. Both have one rank, and on no other axis is `indices` the longer. */
KESTREL_API kestrel_status kestrel_gather_elements(kestrel_tensor x, kestrel_tensor indices,
                                                   int32_t axis, kestrel_tensor* out);

/* The reverse of kestrel_gather_elements: `x` with the elements of `updates` put in, in order. If
 * `combine` is set, each is combined with what is there by `op`, as reals. That is a
 * sum, product, minimum or maximum. */
KESTREL_API kestrel_status kestrel_scatter_elements(kestrel_tensor x, kestrel_tensor indices,
                                                    kestrel_tensor updates, int32_t axis,
                                                    bool combine, kestrel_reduce_op op,
                                                    kestrel_tensor* out);

/* Slice i of the `count` in the result sums the real slices of `x` whose id is i. `ids`
 * has the leading axes of `x`. A negative id drops its slice. */
KESTREL_API kestrel_status kestrel_segment_sum(kestrel_tensor x, kestrel_tensor ids, int32_t count,
                                               kestrel_tensor* out);

/* For each row along the last axis of `x`, sums the weights of the elements that equal 0, 1, and
 * so on below `size`. Larger elements are dropped. `weights` is float32 or int32, and is either
 * shaped like `x` or empty, which counts 1 for each. */
KESTREL_API kestrel_status kestrel_bincount(kestrel_tensor x, kestrel_tensor weights, int32_t size,
                                            kestrel_tensor* out);

/* Adds a last axis of `depth` that is `on` at each index and `off` elsewhere. An index may be out
 * of range. */
KESTREL_API kestrel_status kestrel_one_hot(kestrel_tensor indices, int32_t depth,
                                           kestrel_dtype dtype, double on, double off,
                                           kestrel_tensor* out);

/* ---- Sorting and searching ------------------------------------------------------------------- */

/* The `k` largest real elements along the last axis, in descending order, and their
 * indices. Equal elements keep their order, and NaN is the largest. */
KESTREL_API kestrel_status kestrel_top_k(kestrel_tensor x, int32_t k, kestrel_tensor* values,
                                         kestrel_tensor* indices);

/* For each element in row i of the matrix `values`, how many in the ascending row i of `sorted`
 * are less than it, or with `right` set, not greater. Both are float32, or both int32. */
KESTREL_API kestrel_status kestrel_search_sorted(kestrel_tensor sorted, kestrel_tensor values,
                                                 bool right, kestrel_tensor* out);

/* Numbers the distinct slices of a real `x` along `axis` as they first appear. `firsts`
 * says where that is, and `numbers` which one each slice is. NaN equals NaN. Runs at once. */
KESTREL_API kestrel_status kestrel_unique(kestrel_tensor x, int32_t axis, kestrel_tensor* firsts,
                                          kestrel_tensor* numbers);

/* Picks up to `limit` of the float32 `boxes`, rows of [y1, x1, y2, x2], by descending score. A box
 * is dropped if its score is not above `score_threshold`, or if its intersection over union with a
 * picked box reaches `iou_threshold`. With `sigma` above 0, a lesser overlap lowers its score by
 * the factor exp(-iou^2 / 2 sigma). Runs at once. */
KESTREL_API kestrel_status kestrel_non_max_suppression(kestrel_tensor boxes, kestrel_tensor scores,
                                                       int32_t limit, double iou_threshold,
                                                       double score_threshold, double sigma,
                                                       kestrel_tensor* indices,
                                                       kestrel_tensor* picked_scores);

/* Draws `count` int32 indices from each row of the float32 matrix `weights`, with odds in their
 * proportion. The same seed draws the same. */
KESTREL_API kestrel_status kestrel_multinomial(kestrel_tensor weights, int32_t count, double seed,
                                               kestrel_tensor* out);

/* ---- Signals --------------------------------------------------------------------------------- */

/* The discrete Fourier transform along the last axis of a complex64 tensor, of any length. The
 * inverse divides by that length. */
KESTREL_API kestrel_status kestrel_fft(kestrel_tensor x, bool inverse, kestrel_tensor* out);

/* ---- Images, shaped [batch, height, width, channels] ----------------------------------------- */

typedef int32_t kestrel_interpolation;
enum {
  KESTREL_INTERPOLATION_NEAREST = 0,
  KESTREL_INTERPOLATION_BILINEAR = 1,
};

/* float32; int32 by the nearest neighbour; or int8 and uint8 bilinearly, which round as in LiteRT.
 * The flags are those of TensorFlow's resize ops, and at most one may be set. */
KESTREL_API kestrel_status kestrel_resize(kestrel_tensor images, int32_t height, int32_t width,
                                          kestrel_interpolation interpolation, bool align_corners,
                                          bool half_pixel_centers, kestrel_tensor* out);

/* The float32 gradient of images of `height` by `width`, from the gradient of their resized form.
 */
KESTREL_API kestrel_status kestrel_resize_backprop(kestrel_tensor dy, int32_t height, int32_t width,
                                                   kestrel_interpolation interpolation,
                                                   bool align_corners, bool half_pixel_centers,
                                                   kestrel_tensor* out);

/* float32. Samples box i, a row [y1, x1, y2, x2] in which 0 and 1 are the outermost pixels, from
 * image `image_indices[i]`. What lies outside the image is `fill_value`. */
KESTREL_API kestrel_status kestrel_crop_and_resize(kestrel_tensor images, kestrel_tensor boxes,
                                                   kestrel_tensor image_indices, int32_t height,
                                                   int32_t width,
                                                   kestrel_interpolation interpolation,
                                                   float fill_value, kestrel_tensor* out);

/* What a point outside an image reads, as in TensorFlow's ImageProjectiveTransform. */
typedef int32_t kestrel_border;
enum {
  KESTREL_BORDER_CONSTANT = 0,
  KESTREL_BORDER_REFLECT = 1,
  KESTREL_BORDER_WRAP = 2,
  KESTREL_BORDER_NEAREST = 3,
};

/* float32. `transforms` has one row of eight, or one for each image. With k = t6 x + t7 y + 1, the
 * result's pixel (x, y) is sampled at ((t0 x + t1 y + t2) / k, (t3 x + t4 y + t5) / k). */
KESTREL_API kestrel_status kestrel_transform(kestrel_tensor images, kestrel_tensor transforms,
                                             int32_t height, int32_t width,
                                             kestrel_interpolation interpolation,
                                             kestrel_border border, float fill_value,
                                             kestrel_tensor* out);

/* float32. Turns anticlockwise about a point given in pixels, by the nearest neighbour.
 * `fill_pixel` is a vector with a value for each channel. */
KESTREL_API kestrel_status kestrel_rotate(kestrel_tensor images, double radians, double center_x,
                                          double center_y, kestrel_tensor fill_pixel,
                                          kestrel_tensor* out);

/* How the elements around a position give its value. */
typedef int32_t kestrel_resampling;
enum {
  KESTREL_RESAMPLING_FLOOR = 0,
  KESTREL_RESAMPLING_CEIL = 1,
  KESTREL_RESAMPLING_HALF_DOWN = 2, /* the nearest element, and of two the lower */
  KESTREL_RESAMPLING_HALF_UP = 3,
  KESTREL_RESAMPLING_HALF_EVEN = 4,
  KESTREL_RESAMPLING_LINEAR = 5, /* float32, as is the next */
  KESTREL_RESAMPLING_CUBIC = 6,  /* Keys's cubic convolution */
};

/* Gives `axis` of any tensor `size` elements, of which element i is taken at position start + i *
 * step. `cubic_a` is Keys's parameter. A `width` above 1 stretches a linear or cubic filter,
 * against aliasing. Its taps beyond the ends repeat the outermost element, or with `drop_outside`
 * are left out. With `fills`, a position beyond the outermost elements gives `fill_value`. */
KESTREL_API kestrel_status kestrel_resize_axis(kestrel_tensor x, int32_t axis, int32_t size,
                                               double start, double step,
                                               kestrel_resampling resampling, double cubic_a,
                                               double width, bool drop_outside, bool fills,
                                               double fill_value, kestrel_tensor* out);

/* float32. Samples each image at the points (x, y) of its `grid`, [batch, height, width, 2]. -1 and
 * 1 are the image's edges, or with `align_corners` the centres of its outermost pixels. A
 * reflection is about those, and a constant border is 0. A border cannot wrap. A cubic has the
 * parameter -0.75.
 */
KESTREL_API kestrel_status kestrel_grid_sample(kestrel_tensor images, kestrel_tensor grid,
                                               kestrel_resampling resampling, kestrel_border border,
                                               bool align_corners, kestrel_tensor* out);

/* The pixels of a canvas, as int32 [height, width] whose bytes are red, green, blue and alpha.
 * `image` is [height, width], or has a third axis of 1, 3 or 4 channels. Its values must be from 0
 * to 1 if float32, and from 0 to 255 if int32. `alpha`, from 0 to 1, is for an image that has none.
 */
KESTREL_API kestrel_status kestrel_pack_rgba(kestrel_tensor image, double alpha,
                                             kestrel_tensor* out);

/* ---- Matrix product ------------------------------------------------------------------------ */

/* Multiplies the matrices in the last two axes, of one real dtype. The axes before
 * them broadcast. */
KESTREL_API kestrel_status kestrel_matmul(kestrel_tensor a, kestrel_tensor b, bool transpose_a,
                                          bool transpose_b, kestrel_tensor* out);

/* Einstein summation of one or more operands of one dtype: a real, or complex64 if nothing
 * is summed. `labels` holds any integer for each axis of each operand in turn, and axes with one
 * label have one size. The result has the axes of `result_labels`, which are distinct, and sums
 * the operands' product over all others. A label that an operand repeats takes its diagonal.
 * Operands are multiplied from left to right. "ij,jk->ik" is {0, 1, 1, 2} and {0, 2}. */
KESTREL_API kestrel_status kestrel_einsum(const kestrel_tensor* operands, int32_t operand_count,
                                          const int32_t* labels, int32_t label_count,
                                          const int32_t* result_labels, int32_t result_rank,
                                          kestrel_tensor* out);

/* ---- Recurrent layers, in float32 ---------------------------------------------------------- */

/* With x for the input at one time, h and c for the state, R for the weights of each gate, and f, g
 * and k for the three functions. A cell's gates lie side by side, in the order in which they are
 * named.
 */
typedef int32_t kestrel_cell;
enum {
  /* h = f(x + h R) */
  KESTREL_CELL_PLAIN = 0,
  /* z and r are f(x + h R), n = g(x + (r h) R + b), and h = (1 - z) n + z h. `extra` is b. */
  KESTREL_CELL_GRU = 1,
  /* The same, with n = g(x + r (h R + b)). */
  KESTREL_CELL_GRU_LATE_RESET = 2,
  /* i, o and m are f(x + h R + p c), n = g(x + h R), c = m c + i n, and h = o k(c). o sees the new
   * c. `extra` is p, for each of the three. */
  KESTREL_CELL_LSTM = 3,
};

/* Runs a cell over a whole sequence. `inputs` is [times, batch, gates * units]: the sequence times
 * its own weights, plus the biases. `weights` is [gates * units, units]. `state` is [1, batch,
 * units], or [2, batch, units] for h and c. An empty `extra` stands for zeros. `lengths` is int32
 * [batch], or empty: from a row's length on, its state rests and its output is 0. The sums are held
 * within `clip` either side of 0, and c within `cell_clip`. The functions give float32.
 * `sequence` is every h, as [times, batch, units], and `last_state` is shaped like `state`. */
KESTREL_API kestrel_status kestrel_recurrent(kestrel_cell cell, kestrel_tensor inputs,
                                             kestrel_tensor weights, kestrel_tensor state,
                                             kestrel_tensor extra, kestrel_tensor lengths,
                                             bool reverse, kestrel_unary_op f, kestrel_unary_op g,
                                             kestrel_unary_op k, float clip, float cell_clip,
                                             kestrel_tensor* sequence, kestrel_tensor* last_state);

/* ---- Windows: convolution, pooling and dilation -------------------------------------------- */

typedef int32_t kestrel_padding;
enum {
  KESTREL_PADDING_EXPLICIT = 0, /* pad_before and pad_after; all 0 is TensorFlow's "valid" */
  KESTREL_PADDING_SAME = 1,     /* ceil(input / stride) outputs, with any odd pad at the end */
};

/* How explicit padding rounds (input + pads - window) / stride + 1 to an output size. */
typedef int32_t kestrel_rounding;
enum {
  KESTREL_ROUNDING_FLOOR = 0,
  KESTREL_ROUNDING_NEAREST = 1,
  KESTREL_ROUNDING_CEIL = 2,
};

typedef int32_t kestrel_layout;
enum {
  KESTREL_CHANNELS_LAST = 0,  /* [batch, (depth,) height, width, channels] */
  KESTREL_CHANNELS_FIRST = 1, /* [batch, channels, (depth,) height, width] */
};

/* How a window moves. Each array lists height and width, or depth, height and width. */
typedef struct kestrel_window {
  int32_t size[3]; /* ops that have a filter take it from there instead */
  int32_t stride[3];
  int32_t dilation[3];
  int32_t pad_before[3];
  int32_t pad_after[3];
  kestrel_padding padding;
  kestrel_rounding rounding;
  kestrel_layout layout; /* of the input, the result and their gradients; never of a filter */
} kestrel_window;

/* float32. `filter` is [height, width, input channels, output channels]. */
KESTREL_API kestrel_status kestrel_conv2d(kestrel_tensor x, kestrel_tensor filter,
                                          const kestrel_window* window, kestrel_tensor* out);

/* float32. `filter` is [depth, height, width, input channels, output channels]. */
KESTREL_API kestrel_status kestrel_conv3d(kestrel_tensor x, kestrel_tensor filter,
                                          const kestrel_window* window, kestrel_tensor* out);

/* float32. `filter` is [height, width, channels, multiplier]. */
KESTREL_API kestrel_status kestrel_depthwise_conv2d(kestrel_tensor x, kestrel_tensor filter,
                                                    const kestrel_window* window,
                                                    kestrel_tensor* out);

/* float32, of rank 4 or 5. The channels of `x` and of the result each form `groups` runs, and a run
 * of the result sees only its own. `filter` is [(depth,) height, width, input channels / groups,
 * output channels]. */
KESTREL_API kestrel_status kestrel_grouped_conv(kestrel_tensor x, kestrel_tensor filter,
                                                int32_t groups, const kestrel_window* window,
                                                kestrel_tensor* out);

/* float32 or int32: the maximum of x + filter over each window, channel by channel. `filter` is
 * [height, width, channels], with the dtype of `x`. Padding and NaN never win. */
KESTREL_API kestrel_status kestrel_dilation2d(kestrel_tensor x, kestrel_tensor filter,
                                              const kestrel_window* window, kestrel_tensor* out);

/* float32 or int32 of rank 4 or 5, or int8 or uint8 of rank 4. Padding and NaN never win: a window
 * that holds nothing else gives -infinity, or the least integer. */
KESTREL_API kestrel_status kestrel_max_pool(kestrel_tensor x, const kestrel_window* window,
                                            kestrel_tensor* out);

/* float32 or int32, of rank 4 or 5. Padding is not counted, and an int32 mean is truncated. */
KESTREL_API kestrel_status kestrel_avg_pool(kestrel_tensor x, const kestrel_window* window,
                                            kestrel_tensor* out);

/* Where kestrel_max_pool finds each maximum of a rank-4 `x`: the first one's flat index into its
 * image, or into the whole batch. */
KESTREL_API kestrel_status kestrel_max_pool_argmax(kestrel_tensor x, const kestrel_window* window,
                                                   bool include_batch, kestrel_tensor* out);

/* ---- Quantization --------------------------------------------------------------------------- */

/* Bytes are int8 or uint8, and stand for (byte - zero point) * scale. A tensor of zero points is
 * int32, and one beyond the dtype of its bytes counts as the nearest. Ties round to even. */

/* The scalars with which uint8 just spans 0 and the elements of the float32 `x`, as in dynamic
 * quantization. The scale is float32, and 1 if all are 0. */
KESTREL_API kestrel_status kestrel_fit_quantization(kestrel_tensor x, kestrel_tensor* scale,
                                                    kestrel_tensor* zero_point);

/* The bytes nearest to round(x / scale) + zero_point, for a float32 `x` and one of each of the
 * others. NaN gives the least. */
KESTREL_API kestrel_status kestrel_quantize(kestrel_tensor x, kestrel_tensor scale,
                                            kestrel_tensor zero_point, kestrel_dtype dtype,
                                            kestrel_tensor* out);

/* The exact int32 sums of the last axis of the bytes `x` times a matrix of bytes, each less its
 * zero point. The weights have one, or one for each column. */
KESTREL_API kestrel_status kestrel_integer_matmul(kestrel_tensor x, kestrel_tensor x_zero_point,
                                                  kestrel_tensor weights,
                                                  kestrel_tensor zero_points, kestrel_tensor* out);

/* The same for kestrel_grouped_conv in two dimensions. Padding counts as the zero point. */
KESTREL_API kestrel_status kestrel_integer_conv2d(kestrel_tensor x, kestrel_tensor x_zero_point,
                                                  kestrel_tensor filter, kestrel_tensor zero_points,
                                                  int32_t groups, const kestrel_window* window,
                                                  kestrel_tensor* out);

/* round(float32(sums + bias) * factor) + zero_point, as bytes from `low` to `high`. The int32
 * `bias` and the float32 `factor` have one element, or one for each place along the last axis. */
KESTREL_API kestrel_status kestrel_requantize(kestrel_tensor sums, kestrel_tensor bias,
                                              kestrel_tensor factor, kestrel_tensor zero_point,
                                              kestrel_dtype dtype, int32_t low, int32_t high,
                                              kestrel_tensor* out);

/* Add, sub or mul of bytes of one dtype, which broadcast, to bytes from `low` to `high`. It rounds
 * as LiteRT does. Over the result's scale, each operand's must be from 2^-10 to below 256, or for
 * mul their product from 2^-16. */
KESTREL_API kestrel_status kestrel_quantized_binary(kestrel_binary_op op, kestrel_tensor a,
                                                    double a_scale, int32_t a_zero_point,
                                                    kestrel_tensor b, double b_scale,
                                                    int32_t b_zero_point, double scale,
                                                    int32_t zero_point, int32_t low, int32_t high,
                                                    kestrel_tensor* out);

/* Any function of a byte: the entry of a `table` of 256 bytes that its bits number. */
KESTREL_API kestrel_status kestrel_look_up(kestrel_tensor x, kestrel_tensor table,
                                           kestrel_tensor* out);

/* The last axis of the float32 `x` times weights of 4 or 8 `bits`, which stand for (level - zero
 * point) * scale. Each `block` of them along that axis, a multiple of 16, has one scale and one
 * zero point. The other inputs have a row for each column of the result: the `levels` of whole
 * blocks, float32 `scales`, and `zero_points`, padded to a multiple of 4 bytes. Levels and zero
 * points are bytes of one dtype. With 4 bits that is uint8, whose low half comes first. If the
 * handle `zero_points` is 0, each is the middle level: 8, 128, or 0 for int8. The elements of `x`
 * keep 16 bits of the largest in their block. The few that dwarf the rest, NaN and infinity stay
 * floats. */
KESTREL_API kestrel_status kestrel_block_matmul(kestrel_tensor x, kestrel_tensor levels,
                                                kestrel_tensor scales, kestrel_tensor zero_points,
                                                int32_t bits, int32_t block, kestrel_tensor* out);

/* ---- Gradients of the windowed ops --------------------------------------------------------- */

/* Each takes the forward op's window and `dy`, which has the shape of the forward op's result,
 * and gives the float32 gradient of the forward op's input or filter. */

/* For a caller that does not know how the forward op rounded. Sets `window->rounding` to the first
 * of floor, nearest and ceil that takes the spatial axes of `input_shape` to those of
 * `output_shape`, and leaves it if none does. Both have rank 4, or both 5. This reads
 * `window->size`, so set that to the size of a filter too. */
KESTREL_API kestrel_status kestrel_infer_rounding(const int32_t* input_shape, int32_t input_rank,
                                                  const int32_t* output_shape, int32_t output_rank,
                                                  kestrel_window* window);

/* Also known as transposed convolution. */
KESTREL_API kestrel_status kestrel_conv2d_backprop_input(kestrel_tensor dy, kestrel_tensor filter,
                                                         const int32_t* input_shape, int32_t rank,
                                                         const kestrel_window* window,
                                                         kestrel_tensor* out);

KESTREL_API kestrel_status kestrel_conv3d_backprop_input(kestrel_tensor dy, kestrel_tensor filter,
                                                         const int32_t* input_shape, int32_t rank,
                                                         const kestrel_window* window,
                                                         kestrel_tensor* out);

KESTREL_API kestrel_status kestrel_depthwise_conv2d_backprop_input(
    kestrel_tensor dy, kestrel_tensor filter, const int32_t* input_shape, int32_t rank,
    const kestrel_window* window, kestrel_tensor* out);

KESTREL_API kestrel_status kestrel_grouped_conv_backprop_input(
    kestrel_tensor dy, kestrel_tensor filter, int32_t groups, const int32_t* input_shape,
    int32_t rank, const kestrel_window* window, kestrel_tensor* out);

KESTREL_API kestrel_status kestrel_conv2d_backprop_filter(kestrel_tensor x, kestrel_tensor dy,
                                                          const int32_t* filter_shape, int32_t rank,
                                                          const kestrel_window* window,
                                                          kestrel_tensor* out);

KESTREL_API kestrel_status kestrel_conv3d_backprop_filter(kestrel_tensor x, kestrel_tensor dy,
                                                          const int32_t* filter_shape, int32_t rank,
                                                          const kestrel_window* window,
                                                          kestrel_tensor* out);

KESTREL_API kestrel_status kestrel_depthwise_conv2d_backprop_filter(
    kestrel_tensor x, kestrel_tensor dy, const int32_t* filter_shape, int32_t rank,
    const kestrel_window* window, kestrel_tensor* out);

KESTREL_API kestrel_status kestrel_dilation2d_backprop_input(kestrel_tensor x,
                                                             kestrel_tensor filter,
                                                             kestrel_tensor dy,
                                                             const kestrel_window* window,
                                                             kestrel_tensor* out);

KESTREL_API kestrel_status kestrel_dilation2d_backprop_filter(kestrel_tensor x,
                                                              kestrel_tensor filter,
                                                              kestrel_tensor dy,
                                                              const kestrel_window* window,
                                                              kestrel_tensor* out);

KESTREL_API kestrel_status kestrel_max_pool_backprop(kestrel_tensor x, kestrel_tensor dy,
                                                     const kestrel_window* window,
                                                     kestrel_tensor* out);

KESTREL_API kestrel_status kestrel_avg_pool_backprop(kestrel_tensor dy, const int32_t* input_shape,
                                                     int32_t rank, const kestrel_window* window,
                                                     kestrel_tensor* out);

/* ---- Moving blocks between space, batch and depth ------------------------------------------ */

/* `x` is [batch, a spatial axis for each of up to 7 `blocks`, any other axes]. Pads the spatial
 * axes with zeros, by a count before and a count after for each, and cuts them into blocks, which
 * must fit evenly. Position p within a block of image n goes to image p * batch + n. */
KESTREL_API kestrel_status kestrel_space_to_batch(kestrel_tensor x, const int32_t* blocks,
                                                  int32_t block_count, const int32_t* pads,
                                                  int32_t pad_count, kestrel_tensor* out);

/* The reverse of kestrel_space_to_batch, with `crops` to take off what `pads` put on. */
KESTREL_API kestrel_status kestrel_batch_to_space(kestrel_tensor x, const int32_t* blocks,
                                                  int32_t block_count, const int32_t* crops,
                                                  int32_t crop_count, kestrel_tensor* out);

/* Spreads each pixel of a rank-4 `x` over `block` by `block` pixels. Its channels are read as
 * [row, column, channel], or with `channel_major` set as [channel, row, column]. ONNX calls these
 * DCR and CRD. */
KESTREL_API kestrel_status kestrel_depth_to_space(kestrel_tensor x, int32_t block,
                                                  kestrel_layout layout, bool channel_major,
                                                  kestrel_tensor* out);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size) */

#endif /* KESTREL_H_ */
