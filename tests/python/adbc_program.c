// Loads the driver, runs a query and prints its value. It declares the few parts of ADBC's and Arrow's C interfaces that it uses.

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct Error { char *message; int32_t vendor_code; char state[5]; void *release, *private_data, *private_driver; };
struct Handle { void *private_data, *private_driver; };

struct Array {
  int64_t length, null_count, offset, n_buffers, n_children;
  const void **buffers;
  struct Array **children, *dictionary;
  void (*release)(struct Array *);
  void *private_data;
};

struct Stream {
  void *get_schema;
  int (*get_next)(struct Stream *, struct Array *);
  void *get_last_error;
  void (*release)(struct Stream *);
  void *private_data;
};

typedef uint8_t (*Unary)(struct Handle *, struct Error *);
typedef uint8_t (*Binary)(struct Handle *, const void *, struct Error *);
typedef uint8_t (*Execute)(struct Handle *, struct Stream *, int64_t *, struct Error *);

// Version 1.0.0, in the order of the specification.
struct Driver {
  void *private_data, *private_manager, *release;
  Unary DatabaseInit, DatabaseNew;
  void *DatabaseSetOption;
  Unary DatabaseRelease;
  void *ConnectionCommit, *ConnectionGetInfo, *ConnectionGetObjects, *ConnectionGetTableSchema, *ConnectionGetTableTypes;
  Binary ConnectionInit;
  Unary ConnectionNew;
  void *ConnectionSetOption, *ConnectionReadPartition;
  Unary ConnectionRelease;
  void *ConnectionRollback, *StatementBind, *StatementBindStream;
  Execute StatementExecuteQuery;
  void *StatementExecutePartitions, *StatementGetParameterSchema;
  Binary StatementNew;
  void *StatementPrepare;
  Unary StatementRelease;
  void *StatementSetOption;
  Binary StatementSetSqlQuery;
  void *StatementSetSubstraitPlan;
  void *of_version_1_1_0[32];
};

static struct Error error;

static void check(int status) {
  if (status != 0) {
    fprintf(stderr, "%s\n", error.message ? error.message : "failed");
    exit(1);
  }
}

int main(int argc, char **argv) {
  void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
  check(library == NULL);
  uint8_t (*init)(int, struct Driver *, struct Error *) = dlsym(library, "AdbcDriverQuernaInit");
  struct Driver driver = {0};
  struct Handle database = {0}, connection = {0}, statement = {0};
  check(init(1001000, &driver, &error));
  check(driver.DatabaseNew(&database, &error));
  check(driver.DatabaseInit(&database, &error));
  check(driver.ConnectionNew(&connection, &error));
  check(driver.ConnectionInit(&connection, &database, &error));
  check(driver.StatementNew(&connection, &statement, &error));
  check(driver.StatementSetSqlQuery(&statement, "SELECT sum(range)::BIGINT FROM range(1000)", &error));

  struct Stream stream = {0};
  struct Array batch = {0};
  check(driver.StatementExecuteQuery(&statement, &stream, NULL, &error));
  check(stream.get_next(&stream, &batch));
  printf("%lld\n", (long long)((const int64_t *)batch.children[0]->buffers[1])[batch.children[0]->offset]);

  batch.release(&batch);
  stream.release(&stream);
  check(driver.StatementRelease(&statement, &error));
  check(driver.ConnectionRelease(&connection, &error));
  check(driver.DatabaseRelease(&database, &error));
  return 0;
}
