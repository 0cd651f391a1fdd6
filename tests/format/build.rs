use opkiln_codegen::{Call, Error, Generator};

fn main() -> Result<(), Error> {
    let printed = Call::new("Printed").shape("parts", [2, 3]).shape("parts", [4]).value("sizes", [5, 6]);
    Generator::new()
        .ops("ops")
        .templates("templates")
        .declare(printed.clone().shape("y", [8]))
        .declare(
            printed
                .shape("y", [2, 4])
                .shape("extra", [7])
                .value("word", "long")
                .value("flag", true)
                .dtype("T", "uint32"),
        )
        .dynamic(true)
        .build()
}
