#include "command.h"

#define COMMANDS(X)                                                                                      \
	X(scan), X(check), X(heal), X(inject), X(explain), X(init), X(agent), X(controller), X(webhook), \
		X(validate), X(sidecar), X(completion), X(man), X(version)
#define DECLARE(name) name##_command __attribute__((weak))
#define ADDRESS(name) &name##_command

extern const Command COMMANDS(DECLARE);

const Command *const *all_commands(void)
{
	static const Command *const declared[] = {COMMANDS(ADDRESS)};
	static const Command *linked[COUNT_OF(declared) + 1];
	size_t count = 0;

	for (size_t i = 0; i < COUNT_OF(declared); i++)
		if (declared[i])
			linked[count++] = declared[i];
	return linked;
}
