/* Decrypts private keys, in PEM files and in keystores, with a password from the pod's Secrets. */
#include "steps.h"

#include "../formats/encrypted_key.h"
#include "passwords.h"

#include <string.h>

/* For each Secret. Matching them with passwords takes time in proportion to both counts. */
#define MAX_ENCRYPTED_KEYS 100

typedef struct {
	Inventory *inventory;
	Material *material;
	Span der;
	Buffer plain;
	KeystoreResult result;
	size_t tries;
} Lock;

static void try_value(Lock *lock, Span value)
{
	if (lock->result != KEYSTORE_WRONG_PASSWORD)
		return;
	if (lock->material->store || private_key_form(lock->der) == KEY_ENCRYPTED)
		lock->result =
			encrypted_key_open(lock->der, value, &lock->inventory->rounds_left, &lock->plain);
	else
		lock->result =
			encrypted_pem_open(span_of(&lock->material->file->content), value, &lock->plain);
}

static void try_file(Lock *lock, const SecretFile *file)
{
	Span readings[MAX_READINGS];

	if (lock->result != KEYSTORE_WRONG_PASSWORD || lock->tries == MAX_TRIES)
		return;
	lock->tries++;
	for (size_t i = 0, count = password_readings(file, readings); i < count; i++)
		try_value(lock, readings[i]);
	if (lock->result == KEYSTORE_OPENED)
		lock->material->key_password = file;
}

static void unlock(Lock *lock, const Passwords *passwords)
{
	static const Claim claims[] = {CLAIM_KIND, CLAIM_QUALIFIED, CLAIM_NONE};
	const Material *material = lock->material;

	/* Most keys have their keystore's password. */
	if (material->password)
		try_file(lock, material->password);
	if (material->store && (!material->password || !material->password->content.size)) {
		try_value(lock, (Span){"changeit", strlen("changeit")});
		try_value(lock, (Span){"", 0});
		try_value(lock, (Span){0});
	}
	for (size_t i = 0; i < COUNT_OF(claims); i++) {
		for (size_t j = 0; j < passwords->count && lock->result == KEYSTORE_WRONG_PASSWORD; j++) {
			const Password *password = &passwords->items[j];

			if (password->file != material->password &&
			    password_claim_on_key(password, lock->inventory, material) == claims[i])
				try_file(lock, password->file);
		}
	}
}

/* NULL if no password opens it, or keys of its type are not read. */
static EVP_PKEY *open_key(Inventory *inventory, Material *material, Span der, const Passwords *passwords)
{
	Lock lock = {inventory, material, der, .result = KEYSTORE_WRONG_PASSWORD};
	EVP_PKEY *key = NULL;

	if (material->store && private_key_form(der) == KEY_PKCS8) {
		private_key_decode(der, KEY_PKCS8, &key);
		return key;
	}
	unlock(&lock, passwords);
	material->lacks_key_password |= lock.result == KEYSTORE_WRONG_PASSWORD;
	if (lock.result == KEYSTORE_OPENED)
		private_key_decode(span_of(&lock.plain), private_key_form(span_of(&lock.plain)), &key);
	buffer_clear(&lock.plain);
	return key;
}

static void open_keys(Inventory *inventory, const Inventories *all, Passwords *passwords)
{
	size_t seen = 0;

	for (size_t i = 0; i < inventory->count; i++) {
		Material *material = &inventory->materials[i];
		Pem *pem = &material->pem;
		bool encrypted = pem->key_form == KEY_ENCRYPTED && !pem->damage;

		if (!encrypted && !pem->stored_key_count)
			continue;
		if (!seen && !passwords->count)
			passwords_list(all, passwords);
		if (encrypted && seen++ < MAX_ENCRYPTED_KEYS)
			material->key = open_key(inventory, material, span_of(&pem->key_der), passwords);
		for (size_t j = 0; j < pem->stored_key_count && seen++ < MAX_ENCRYPTED_KEYS; j++)
			pem->stored_keys[j].key =
				open_key(inventory, material, span_of(&pem->stored_keys[j].der), passwords);
	}
}

static bool opens_a_key(const Inventories *all, const Password *password, const Inventory *own,
                        const Material *material)
{
	(void)own;
	(void)material;
	ARRAY_EACH (const Inventory, inventory, all->items, all->count)
		for (size_t i = 0; i < inventory->count; i++)
			if (inventory->materials[i].key_password == password->file &&
			    inventory->materials[i].password != password->file)
				return true;
	return false;
}

static void blame(const Inventories *all, const Inventory *inventory, Material *material,
                  const Passwords *passwords)
{
	static const Matching matching = {password_claim_on_key, opens_a_key};
	Claim best;
	const Password *blamed = passwords_blame(passwords, &matching, all, inventory, material, &best);

	material->wrong_key_password = blamed ? password_label(blamed, inventory, material) : NULL;
	/* In a keystore, each key may have a password of its own. */
	material->key_password_is_guess = best == CLAIM_QUALIFIED || material->pem.stored_key_count > 1;
}

void inventories_open_keys(Inventories *all)
{
	SCOPED(Passwords) passwords = {0};

	for (size_t i = 0; i < all->count; i++)
		open_keys(&all->items[i], all, &passwords);
	ARRAY_EACH (Inventory, inventory, all->items, all->count)
		for (size_t i = 0; i < inventory->count; i++)
			if (inventory->materials[i].lacks_key_password)
				blame(all, inventory, &inventory->materials[i], &passwords);
}
