#include <arm_math.h>

static arm_rfft_instance_q15 fft;

__attribute__((section(".entry"))) int entry(void *self, int count, int keywords, void **arguments) {
    if (!arguments[0]) {
        return arm_rfft_init_512_q15(&fft, 0, 1);
    }
    arm_rfft_q15(&fft, arguments[1], arguments[2]);
    return 0;
}
