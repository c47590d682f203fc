/* Follows a list, and dies at a null pointer. The recorder cannot follow a fault, so it exits. */
#include <stddef.h>

#define APART __attribute__((noinline))

struct order {
	long price;
	const struct order *next;
};

static volatile long total;

APART long price_of(const struct order *order)
{
	if (!order)
		__asm__ volatile("mov x8, #94; svc #0" ::: "x8"); /* dies */
	return order->price; /* NOLINT(clang-analyzer-core.NullDereference) */
}

APART void book(long price)
{
	total += price;
}

APART const struct order *process(const struct order *order)
{
	book(price_of(order)); /* calls what dies */
	return order->next;
}

int main(void)
{
	static struct order orders[20000];

	for (size_t i = 1; i < sizeof(orders) / sizeof(*orders); i++)
		orders[i - 1].next = &orders[i];
	for (const struct order *order = orders;;)
		order = process(order); /* the loop */
}
