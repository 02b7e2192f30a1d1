//! `dxc FOLDER` compiles each `.hlsl` file there with dxcompiler.dll and the arguments that wgpu
//! passes. It calls COM by hand, so that `rustc` alone can build it.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute_copy;
use std::ptr::{null, null_mut};

/// An object points to its table of methods.
type Object = *mut *const *const c_void;

#[repr(C)]
struct Guid(u32, u16, u16, [u8; 8]);

#[repr(C)]
struct Buffer(*const u8, usize, u32);

const COMPILER: Guid = Guid(0x73e22d93, 0xe6ce, 0x47f3, 0xb5bff0664f39c1b0_u64.to_be_bytes());
const COMPILER_3: Guid = Guid(0x228b4687, 0x5a6a, 0x4730, 0x900c9702b2203f54_u64.to_be_bytes());
const RESULT: Guid = Guid(0x58346cda, 0xdde7, 0x4497, 0x94616f87af5e0659_u64.to_be_bytes());
const UTF_8: u32 = 65001;

#[link(name = "dxcompiler", kind = "raw-dylib")]
unsafe extern "system" {
    fn DxcCreateInstance(class: &Guid, interface: &Guid, object: &mut Object) -> i32;
}

unsafe fn method<F>(object: Object, index: usize) -> F {
    unsafe { transmute_copy(&*(*object).add(index)) }
}

unsafe fn compile(compiler: Object, source: &str) -> Result<(), String> {
    let signature = source.split("[numthreads").nth(1).and_then(|it| it.split("void ").nth(1));
    let entry = signature.and_then(|it| it.split('(').next()).ok_or("no entry function")?;
    let line = format!("-E {entry} -T cs_6_2 -HV 2018 -no-warnings -Ges -enable-16bit-types");
    let words: Vec<Vec<u16>> =
        line.split(' ').map(|it| it.encode_utf16().chain([0]).collect()).collect();
    let arguments: Vec<_> = words.iter().map(|word| word.as_ptr()).collect();
    let (mut result, mut errors, mut status) = (null_mut(), null_mut(), -1);
    type Compile = extern "system" fn(
        Object,
        &Buffer,
        *const *const u16,
        u32,
        *const c_void,
        &Guid,
        &mut Object,
    ) -> i32;
    unsafe {
        let (text, count) = (Buffer(source.as_ptr(), source.len(), UTF_8), arguments.len() as u32);
        method::<Compile>(compiler, 3)(
            compiler,
            &text,
            arguments.as_ptr(),
            count,
            null(),
            &RESULT,
            &mut result,
        );
        method::<extern "system" fn(Object, &mut i32) -> i32>(result, 3)(result, &mut status);
        if status >= 0 {
            return Ok(());
        }
        method::<extern "system" fn(Object, &mut Object) -> i32>(result, 5)(result, &mut errors);
        let message = method::<extern "system" fn(Object) -> *const c_char>(errors, 3)(errors);
        Err(CStr::from_ptr(message).to_string_lossy().into())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut compiler, mut all, mut compiled) = (null_mut(), 0, 0);
    assert_eq!(unsafe { DxcCreateInstance(&COMPILER, &COMPILER_3, &mut compiler) }, 0);
    for entry in std::fs::read_dir(std::env::args().nth(1).ok_or("usage: dxc FOLDER")?)? {
        let path = entry?.path();
        if path.extension().is_some_and(|it| it == "hlsl") {
            all += 1;
            match unsafe { compile(compiler, &std::fs::read_to_string(&path)?) } {
                Ok(()) => compiled += 1,
                Err(message) => println!("{}: {message}", path.display()),
            }
        }
    }
    println!("DXC compiles {compiled} of {all} shaders");
    std::process::exit(i32::from(compiled == 0 || compiled < all))
}
