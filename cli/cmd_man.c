#include "help.h"
#include "options.h"
#include "tenantguard/output/output.h"

extern const Command init_command, agent_command;

/* The leading \& keeps a line that starts with a dot or an apostrophe from being a request. */
static void add_line(Buffer *page, const char *text)
{
	buffer_add_text(page, "\\&");
	for (; *text; text++) {
		const char *escape = *text == '\\'   ? "\\e"
		                     : *text == '-'  ? "\\-"
		                     : *text == '\'' ? "\\(aq"
		                                     : NULL;

		if (escape)
			buffer_add_text(page, escape);
		else
			buffer_add(page, *text == '\n' ? " " : text, 1);
	}
	buffer_add_text(page, "\n");
}

static void add_entry(Buffer *page, const char *heading, const char *text)
{
	buffer_add_text(page, ".TP\n.B\n");
	add_line(page, heading);
	add_line(page, text);
}

static void add_command(Buffer *page, const Command *command)
{
	const OptionSlots slots = command_options_shown(command);
	SCOPED(StringList) examples = {0};

	buffer_printf(page, ".SS \"%s%s%s\"\n", command->name, command->operands ? " " : "",
	              command->operands ? command->operands : "");
	add_line(page, command->description);
	for (size_t i = 0; i < slots.count; i++) {
		AUTO(char) heading = help_option_heading(slots.items[i].option);
		AUTO(char) text = help_option_text(slots.items[i].option);

		add_entry(page, heading, text);
	}
	buffer_add_text(page, ".PP\n.EX\n");
	string_list_split(&examples, command->examples, "\n");
	for (size_t i = 0; i < examples.count; i++)
		add_line(page, examples.items[i]);
	buffer_add_text(page, ".EE\n");
}

/* The guard's options, which are also its annotations. */
static int print_guard_table(Error *err)
{
	static const Command *const guards[] = {&agent_command, &init_command};
	SCOPED(Buffer) table = {0};
	SCOPED(StringList) listed = {0};

	string_list_split(&listed, "help,log-format,output", ",");
	buffer_add_text(&table, "| Option | Effect |\n|---|---|\n");
	for (size_t i = 0; i < COUNT_OF(guards); i++) {
		const OptionSlots slots = command_options_shown(guards[i]);

		ARRAY_EACH (const OptionSlot, slot, slots.items, slots.count) {
			const Option *option = slot->option;

			if (string_list_has(&listed, option->name))
				continue;
			string_list_add(&listed, option->name);
			buffer_printf(&table, "| `%s%s%s` | %s |\n", option->name, option->value ? " " : "",
			              option->value ?: "", option->help);
		}
	}
	return output_text(buffer_text(&table), err);
}

static int run(void *markdown, const Invocation *invocation, Error *err)
{
	SCOPED(Buffer) page = {0};

	if (*(bool *)markdown)
		return print_guard_table(err);
	buffer_add_text(&page, ".TH TENANTGUARD 1 \"\" \"tenantguard " TENANTGUARD_VERSION "\"\n.ad l\n.nh\n"
	                       ".SH NAME\ntenantguard \\- " PRODUCT_SUMMARY "\n"
	                       ".SH SYNOPSIS\n.B tenantguard\n.I COMMAND\n.RI [ OPTION ...]\n"
	                       ".SH COMMANDS\n");
	for (const Command *const *command = invocation->commands; *command; command++)
		add_command(&page, *command);
	buffer_add_text(&page, ".SH FINDINGS\n");
	for (Code code = 0; code < CODE_COUNT; code++)
		add_entry(&page, code_info(code)->name, code_info(code)->summary);
	buffer_add_text(&page, ".SH ENVIRONMENT\n");
	add_line(&page, ENVIRONMENT_NOTE " NO_COLOR turns colour off.");
	buffer_add_text(&page, ".SH \"EXIT STATUS\"\n");
	add_line(&page, "check and scan exit with 0 when they find no error, and 1 when they do. "
	                "--fail-on changes that. Wrong use, or input that cannot be read, gives 2.");
	return output_text(buffer_text(&page), err);
}

static const Option options[] = {
	{"markdown", OPTION_FLAG, .help = "Print only the guard's options, as a table for the manual."},
	{0},
};

const Command man_command = {
	.name = "man",
	.summary = "Print the manual page",
	.description = "Prints the manual page in roff.",
	.examples = "tenantguard man | man -l -\n",
	.groups = {{options, 0}},
	.settings_size = sizeof(bool),
	.run = run,
};
