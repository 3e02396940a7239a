// emlearn's nearest neighbours, and a plain unrolled search.
#include <eml_neighbors.h>

#define NEURONS 64

static int emlearn_search(int16_t *prototypes, const int16_t *sample) {
    static int16_t labels[NEURONS];
    static EmlNeighborsDistanceItem distances[NEURONS];
    EmlNeighborsModel model = {FEATURES, NEURONS, NEURONS, prototypes, labels, 1};
    int16_t label;
    eml_neighbors_predict(&model, sample, FEATURES, distances, NEURONS, &label);
    return distances[0].index;
}

static int plain_search(const int16_t *prototype, const int16_t *sample) {
    int32_t best = INT32_MAX;
    int winner = 0;
    for (int neuron = 0; neuron < NEURONS; neuron++, prototype += FEATURES) {
        int32_t distance = 0;
#pragma GCC unroll 64
        for (int i = 0; i < FEATURES; i++) {
            int32_t difference = sample[i] - prototype[i];
            distance += difference * difference;
        }
        if (distance < best) {
            best = distance;
            winner = neuron;
        }
    }
    return winner;
}

__attribute__((section(".entry"))) int entry(void *self, int count, int keywords, void **arguments) {
    return arguments[0] ? emlearn_search(arguments[1], arguments[2])
                        : plain_search(arguments[1], arguments[2]);
}
