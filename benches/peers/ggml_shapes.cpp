// Times ggml's Vulkan back end on a file of shapes, for `shapes.py`, which describes the file and the dialogue.
//
//     micromamba create -p PREFIX -c conda-forge --no-deps llama.cpp
//     c++ -O2 -std=c++17 -I PREFIX/include benches/peers/ggml_shapes.cpp -o ggml-shapes
//         -L PREFIX/lib -lggml-base -lggml-vulkan -Wl,-rpath,PREFIX/lib
//     ./ggml-shapes [--serve] SHAPES.txt
//
// A batch is one graph that repeats the operation, timed by the host's clock. Sums are in f32, as spirl's are. ggml
// writes only f32, takes queries and the activations of quantised weights as f32, and has no gains in its RMS norm.
// It passes over a Vulkan driver on the CPU unless GGML_VK_VISIBLE_DEVICES names it.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <map>
#include <random>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "ggml-cpp.h"
#include "ggml-vulkan.h"
#include "ggml.h"

namespace {

// Seconds. The first warm-up raises the device's clock, and the work that follows keeps it up.
constexpr double FIRST_WARM_UP = 0.5;
constexpr double WARM_UP = 0.02;
// Longer than the other programs' batches, since the host's clock also sees a graph's submission.
constexpr double BATCH = 0.01;
constexpr int FEWEST_REPEATS = 4;
constexpr int MOST_REPEATS = 500;
constexpr size_t ROUNDS = 7;
// The rounds end after this long, once there have been FEWEST_ROUNDS.
constexpr double PATIENCE = 0.2;
constexpr size_t FEWEST_ROUNDS = 3;

// The random numbers after which an operand repeats: a prime number of quantised blocks.
constexpr int64_t PERIOD = 32 * 131071;

double now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// The device's memory. All shapes share it, so random data is uploaded only when a larger one comes.
class Operands {
  public:
    explicit Operands(ggml_backend_t backend) : backend(backend), normal(PERIOD) {
        std::mt19937 generator(1);
        std::normal_distribution<float> distribution;
        std::generate(normal.begin(), normal.end(), [&] { return distribution(generator); });
    }

    // Gives memory to an operation and to its inputs.
    void place(ggml_tensor * result) {
        place_in(OUTPUT, result);
        for (int index = 0; index < GGML_MAX_SRC && result->src[index]; index++) {
            ggml_tensor * input = result->src[index];
            const bool is_new = place_in(index, input);
            if (result->op == GGML_OP_FLASH_ATTN_EXT && index == MASK) {
                write_causal_mask(input);
            } else if (is_new) {
                write_noise(input);
            }
        }
    }

  private:
    static constexpr int OUTPUT = -1;
    static constexpr int MASK = 3;

    // Returns whether the tensor has a new buffer, which is just as large as it is.
    bool place_in(int slot, ggml_tensor * tensor) {
        ggml_backend_buffer_ptr & buffer = buffers[{slot, tensor->type}];
        const bool is_new = !buffer || ggml_backend_buffer_get_size(buffer.get()) < ggml_nbytes(tensor);
        if (is_new) {
            buffer.reset();
            buffer.reset(ggml_backend_alloc_buffer(backend, ggml_nbytes(tensor)));
            if (!buffer) {
                throw std::runtime_error("out of memory");
            }
        }
        ggml_backend_tensor_alloc(buffer.get(), tensor, ggml_backend_buffer_get_base(buffer.get()));
        return is_new;
    }

    void write_noise(ggml_tensor * tensor) {
        std::vector<char> & period = periods[tensor->type];
        if (period.empty()) {
            period.resize(ggml_row_size(tensor->type, PERIOD));
            ggml_quantize_chunk(tensor->type, normal.data(), period.data(), 0, 1, PERIOD, nullptr);
        }
        const size_t bytes = ggml_nbytes(tensor);
        for (size_t at = 0; at < bytes; at += period.size()) {
            ggml_backend_tensor_set(tensor, period.data(), at, std::min(period.size(), bytes - at));
        }
    }

    // The last query sees every key.
    static void write_causal_mask(ggml_tensor * mask) {
        const int64_t keys = mask->ne[0];
        const int64_t queries = mask->ne[1];
        std::vector<ggml_fp16_t> entries(keys * queries, ggml_fp32_to_fp16(-INFINITY));
        for (int64_t query = 0; query < queries; query++) {
            std::fill_n(entries.begin() + query * keys, keys - queries + query + 1, ggml_fp32_to_fp16(0));
        }
        ggml_backend_tensor_set(mask, entries.data(), 0, ggml_nbytes(mask));
    }

    ggml_backend_t backend;
    std::vector<float> normal;
    std::map<ggml_type, std::vector<char>> periods;
    std::map<std::pair<int, ggml_type>, ggml_backend_buffer_ptr> buffers;
};

using Sizes = std::vector<int64_t>;

ggml_tensor * product(ggml_context * context, ggml_type weights, ggml_type activations, const Sizes & sizes) {
    const int64_t m = sizes[0], n = sizes[1], k = sizes[2];
    if (k % ggml_blck_size(weights) != 0) {
        throw std::runtime_error("k is not a whole number of blocks");
    }
    ggml_tensor * result = ggml_mul_mat(
        context, ggml_new_tensor_2d(context, weights, k, n), ggml_new_tensor_2d(context, activations, k, m));
    ggml_mul_mat_set_prec(result, GGML_PREC_F32);
    return result;
}

ggml_tensor * attention(ggml_context * context, const Sizes & sizes, bool is_causal) {
    const int64_t batch = sizes[0], heads = sizes[1], key_heads = sizes[2];
    const int64_t queries = sizes[3], keys = sizes[4], head_size = sizes[5];
    if (heads % key_heads != 0) {
        throw std::runtime_error("the heads of keys do not divide those of queries");
    }
    ggml_tensor * q = ggml_new_tensor_4d(context, GGML_TYPE_F32, head_size, queries, heads, batch);
    ggml_tensor * k = ggml_new_tensor_4d(context, GGML_TYPE_F16, head_size, keys, key_heads, batch);
    ggml_tensor * v = ggml_new_tensor_4d(context, GGML_TYPE_F16, head_size, keys, key_heads, batch);
    ggml_tensor * mask = is_causal ? ggml_new_tensor_2d(context, GGML_TYPE_F16, keys, queries) : nullptr;
    ggml_tensor * result = ggml_flash_attn_ext(context, q, k, v, mask, 1 / std::sqrt(float(head_size)), 0, 0);
    ggml_flash_attn_ext_set_prec(result, GGML_PREC_F32);
    return result;
}

// The operation that a line describes.
ggml_tensor * operation(ggml_context * context, const std::string & shape) {
    std::istringstream words(shape);
    std::string kind;
    words >> kind;
    Sizes sizes;
    for (int64_t size; words >> size;) {
        sizes.push_back(size);
    }
    bool is_causal = false;
    if (kind == "attention" && sizes.size() == 7) {
        is_causal = sizes.back() != 0;
        sizes.pop_back();
    }
    if (words.eof() && std::all_of(sizes.begin(), sizes.end(), [](int64_t size) { return size > 0; })) {
        if (kind == "gemm" && sizes.size() == 3) {
            return product(context, GGML_TYPE_F16, GGML_TYPE_F16, sizes);
        }
        if (kind == "q4" && sizes.size() == 3) {
            return product(context, GGML_TYPE_Q4_0, GGML_TYPE_F32, sizes);
        }
        if (kind == "attention" && sizes.size() == 6) {
            return attention(context, sizes, is_causal);
        }
        if ((kind == "softmax" || kind == "rms") && sizes.size() == 2) {
            ggml_tensor * x = ggml_new_tensor_2d(context, GGML_TYPE_F32, sizes[1], sizes[0]);
            return kind == "softmax" ? ggml_soft_max(context, x) : ggml_rms_norm(context, x, 1e-5f);
        }
    }
    throw std::runtime_error("this is not a shape");
}

// A graph that repeats one shape's operation.
class Batch {
  public:
    Batch(ggml_backend_t backend, Operands & operands, const std::string & shape) : backend(backend) {
        const size_t bytes = ggml_tensor_overhead() * (GGML_MAX_SRC + 1) + ggml_graph_overhead();
        context.reset(ggml_init({bytes, nullptr, /*no_alloc=*/true}));
        result = operation(context.get(), shape);
        if (!ggml_backend_supports_op(backend, result)) {
            throw std::runtime_error("ggml does not support it");
        }
        operands.place(result);
        graph = ggml_new_graph(context.get());
        ggml_build_forward_expand(graph, result);
    }

    // Runs it, and gives the seconds of one repeat.
    double run() {
        const double start = now();
        if (ggml_backend_graph_compute(backend, graph) != GGML_STATUS_SUCCESS) {
            throw std::runtime_error("the graph failed");
        }
        return (now() - start) / ggml_graph_n_nodes(graph);
    }

    double median(double warm_up) {
        run();
        double start = now();
        double seconds = run();
        // A short graph overstates the time of a repeat, so the number of repeats is found by steps.
        for (int step = 0; step < 2 || now() - start < warm_up; step++) {
            const double repeats = std::clamp<double>(BATCH / seconds, FEWEST_REPEATS, MOST_REPEATS);
            while (ggml_graph_n_nodes(graph) < repeats) {
                ggml_graph_add_node(graph, result);
            }
            seconds = run();
        }
        std::vector<double> times;
        start = now();
        while (times.size() < ROUNDS && (times.size() < FEWEST_ROUNDS || now() - start < PATIENCE)) {
            times.push_back(run());
        }
        std::sort(times.begin(), times.end());
        return times[times.size() / 2];
    }

  private:
    ggml_backend_t backend;
    ggml_context_ptr context;
    ggml_tensor * result;
    ggml_cgraph * graph;
};

// Calls `visit` with each line that is not blank, less its comment.
template <typename Visit> void for_each_shape(std::istream & lines, Visit visit) {
    for (std::string line; std::getline(lines, line);) {
        line = line.substr(0, line.find('#'));
        line.erase(line.find_last_not_of(" \t\r") + 1);
        if (!line.empty()) {
            visit(line);
        }
    }
}

}  // namespace

int main(int argc, char ** argv) {
    const bool serves = argc == 3 && std::string(argv[1]) == "--serve";
    if (argc != 2 && !serves) {
        std::cerr << "usage: ggml-shapes [--serve] SHAPES.txt\n";
        return 2;
    }
    const char * path = argv[argc - 1];
    std::ifstream ahead(path);
    if (!ahead) {
        std::cerr << "cannot read " << path << "\n";
        return 1;
    }
    if (ggml_backend_vk_get_device_count() == 0) {
        std::cerr << "ggml found no Vulkan device\n";
        return 1;
    }
    const ggml_backend_ptr backend(ggml_backend_vk_init(0));
    Operands operands(backend.get());

    // ggml compiles a pipeline when it first needs it, and meanwhile the device's clock would sink.
    for_each_shape(ahead, [&](const std::string & shape) {
        try {
            Batch(backend.get(), operands, shape).run();
        } catch (const std::exception &) {
            // It fails again in its turn, and is reported then.
        }
    });
    char device[256];
    ggml_backend_vk_get_device_description(0, device, sizeof device);
    std::cout << "# ggml " << ggml_version() << " on " << device << std::endl;

    std::ifstream again(path);
    double warm_up = FIRST_WARM_UP;
    for_each_shape(serves ? std::cin : again, [&](const std::string & shape) {
        try {
            const double seconds = Batch(backend.get(), operands, shape).median(warm_up);
            std::printf("%s\t%.3f\n", shape.c_str(), seconds * 1e6);
            warm_up = WARM_UP;
        } catch (const std::exception & error) {
            std::printf("%s\tfailed: %s\n", shape.c_str(), error.what());
        }
        std::fflush(stdout);
    });
}
