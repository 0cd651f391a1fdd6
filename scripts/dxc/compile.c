// Compiles each HLSL file that standard input names with dxcompiler.dll, and with the arguments that wgpu gives it.
// It is a Windows program. Only the methods that it calls are declared, each at its place in its interface.
#include <stdio.h>
#include <string.h>
#include <windows.h>

typedef struct { void **methods; } Object;
#define CALL(result, object, place, ...) ((result(WINAPI *)())(object)->methods[place])(object, ##__VA_ARGS__)
enum { RELEASE = 2, COMPILE = 3, GET_STATUS = 3, GET_ERROR_BUFFER = 5, GET_POINTER = 3, GET_SIZE = 4 };

static const GUID COMPILER_CLASS = {0x73e22d93, 0xe6ce, 0x47f3, {0xb5, 0xbf, 0xf0, 0x66, 0x4f, 0x39, 0xc1, 0xb0}};
static const GUID COMPILER_3 = {0x228b4687, 0x5a6a, 0x4730, {0x90, 0x0c, 0x97, 0x02, 0xb2, 0x20, 0x3f, 0x54}};
static const GUID RESULT = {0x58346cda, 0xdde7, 0x4497, {0x94, 0x61, 0x6f, 0x87, 0xaf, 0x5e, 0x06, 0x59}};
static const wchar_t *ARGUMENTS[] = {
    L"-E", L"main", L"-T", L"cs_6_2", L"-HV", L"2018", L"-no-warnings", L"-Ges", L"-enable-16bit-types",
};

static int compiles(Object *compiler, const char *path) {
    static char text[8 << 20];
    FILE *file = fopen(path, "rb");
    if (!file) return printf("%s: can't be read\n", path), 0;
    struct { const char *text; size_t size; UINT encoding; } source = {text, fread(text, 1, sizeof text, file), CP_UTF8};
    fclose(file);

    Object *result, *errors;
    HRESULT status = CALL(HRESULT, compiler, COMPILE, &source, ARGUMENTS, ARRAYSIZE(ARGUMENTS), NULL, &RESULT, &result);
    if (FAILED(status)) return printf("%s: the compiler failed with %lx\n", path, status), 0;
    status = E_FAIL;
    CALL(HRESULT, result, GET_STATUS, &status);
    if (FAILED(status) && SUCCEEDED(CALL(HRESULT, result, GET_ERROR_BUFFER, &errors))) {
        printf("%s:\n%.*s\n", path, (int)CALL(size_t, errors, GET_SIZE), CALL(char *, errors, GET_POINTER));
        CALL(ULONG, errors, RELEASE);
    }
    CALL(ULONG, result, RELEASE);
    return SUCCEEDED(status);
}

int main(void) {
    HMODULE library = LoadLibraryA("dxcompiler.dll");
    FARPROC create = library ? GetProcAddress(library, "DxcCreateInstance") : NULL;
    Object *compiler;
    if (!create || FAILED((HRESULT)create(&COMPILER_CLASS, &COMPILER_3, &compiler))) {
        return printf("DXC didn't load: error %lu\n", GetLastError()), 2;
    }
    int passed = 0, failed = 0;
    for (char path[MAX_PATH]; fgets(path, sizeof path, stdin); fflush(stdout)) {
        path[strcspn(path, "\r\n")] = 0;
        compiles(compiler, path) ? passed++ : failed++;
    }
    printf("%d passed, %d failed\n", passed, failed);
    return failed || !passed;
}
