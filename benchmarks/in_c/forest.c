#include "generated.h"

__attribute__((section(".entry"))) int entry(void *self, int count, int keywords, void **arguments) {
    return forest_predict(arguments[0], (int)arguments[1]);
}
