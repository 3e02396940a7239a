#include <eml_fft.h>

#define SIZE 512

static float sines[SIZE / 2], cosines[SIZE / 2];

__attribute__((section(".entry"))) int entry(void *self, int count, int keywords, void **arguments) {
    EmlFFT table = {SIZE / 2, sines, cosines};
    return arguments[0] ? eml_fft_forward(table, arguments[1], arguments[2], SIZE)
                        : eml_fft_fill(table, SIZE);
}
