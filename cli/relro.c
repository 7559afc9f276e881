#include "relro.h"

#include <link.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

static int protect_program(struct dl_phdr_info *program, size_t size, void *arg)
{
	uintptr_t page_mask = ~((uintptr_t)getpagesize() - 1);

	(void)size;
	(void)arg;
	for (size_t i = 0; i < program->dlpi_phnum; i++) {
		uintptr_t start = program->dlpi_addr + program->dlpi_phdr[i].p_vaddr;
		uintptr_t end = (start + program->dlpi_phdr[i].p_memsz) & page_mask;

		if (program->dlpi_phdr[i].p_type == PT_GNU_RELRO)
			mprotect((void *)(start & page_mask), end - (start & page_mask), PROT_READ);
	}
	return 1; /* the program comes first, and any libraries had a loader */
}

void protect_relocated_data(void)
{
	dl_iterate_phdr(protect_program, NULL);
}
